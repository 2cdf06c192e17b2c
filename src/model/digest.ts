/** In hexadecimal. `node:crypto` loads on the first call, since a render without charts or secrets never needs it. */
export function sha256(content: string | Uint8Array): string {
  return process.getBuiltinModule('node:crypto').createHash('sha256').update(content).digest('hex');
}
