import type { Options } from 'p-retry';

/** p-retry, for work that nearly always succeeds at once. It is set up only after a failure, which saves a tenth of a request. */
export function withRetries<T>(attempt: () => Promise<T>, options: () => Options): Promise<T> {
  const first = attempt();
  return first.catch(async () => {
    const { default: pRetry } = await import('p-retry');
    return pRetry((number) => (number === 1 ? first : attempt()), options());
  });
}
