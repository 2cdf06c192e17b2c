import { createContext, Script } from 'node:vm';
import { once } from './memo.js';

const watchdog = once(() => ({ script: new Script('work()'), context: createContext({}) }));

/**
 * Runs `work`, or throws `tooSlow()` once it has taken `milliseconds`. A match that backtracks without end can be
 * stopped only by the timeout of a script, which starts a thread.
 */
export function withinTime<T>(milliseconds: number, work: () => T, tooSlow: () => Error): T {
  const { script, context } = watchdog();
  context.work = work;
  try {
    return script.runInContext(context, { timeout: milliseconds });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? tooSlow() : error;
  } finally {
    context.work = undefined;
  }
}
