/** The name under which the API server records the fields that nyl writes. */
export const FIELD_MANAGER = 'nyl';
