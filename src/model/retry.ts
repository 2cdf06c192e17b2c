import type { Options } from 'p-retry';

/** p-retry, for work that nearly always succeeds at once. Its set-up is slow, so that waits for the first failure. */
export function retryOnFailure<T>(attempt: () => Promise<T>, options: () => Options): Promise<T> {
  const first = attempt();
  return first.catch(async () => {
    const { default: pRetry } = await import('p-retry');
    return pRetry((number) => (number === 1 ? first : attempt()), options());
  });
}
