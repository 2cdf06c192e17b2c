import type { Location } from './errors.js';

export interface EnvKey {
  env: string;
  key: string;
}

/** Where a store's secrets come from, and where the deployment says so. */
export type StoreSpec = { location: Location } & ({ type: 'Sops'; path: string } | { type: 'Env'; keys: EnvKey[] });
