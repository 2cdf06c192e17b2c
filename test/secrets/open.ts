import { join } from 'node:path';
import { vi } from 'vitest';
import { formatError, NylError } from '../../src/model/errors.js';
import { SecretStores } from '../../src/secrets/stores.js';
import { createSession } from '../../src/system/session.js';
import { writeTree } from '../support/files.js';

export const location = { file: 'nyl-deployment.yaml', line: 6 };

export function storesOf(specs, { stub = false, session = createSession() } = {}) {
  const entries = Object.entries(specs).map(([name, spec]) => [name, { ...spec, location }]);
  return new SecretStores(session, new Map(entries), { stub });
}

export const sopsStore = (text) => ({ type: 'Sops', path: join(writeTree({ 'my secrets': text }), 'my secrets') });

export async function withEnv(env, work) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  try {
    return await work();
  } finally {
    vi.unstubAllEnvs();
  }
}

/** The message of a `NylError` that `promise` must reject with, before any redaction. */
export async function messageOf(promise) {
  const outcome = await promise.catch((error) => error);
  if (!(outcome instanceof NylError)) throw new Error('expected a NylError', { cause: outcome });
  return formatError(outcome);
}
