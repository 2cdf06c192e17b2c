import pRetry from 'p-retry';
import { NylError } from '../model/errors.js';
import type { Session } from '../model/session.js';

/** A failure that may be gone in a moment: a dropped connection, an overloaded server. */
export class PassingFault extends NylError {}

export function withRetries<T>(session: Session, attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, {
    retries: 3,
    minTimeout: 200,
    factor: 2.5,
    shouldRetry: ({ error }) => {
      if (error instanceof PassingFault) session.reporter.debug(`retrying: ${error.message}`);
      return error instanceof PassingFault;
    },
  });
}
