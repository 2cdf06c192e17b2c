/** Stops waiting for `work` on an abort. It is for work that writes nothing, and so can be dropped at any point. */
export function unlessAborted<T>({ signal }: { signal?: AbortSignal }, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
