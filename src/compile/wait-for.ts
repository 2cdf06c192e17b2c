import { NylError } from '../model/errors.js';
import { valueAt } from '../model/json.js';
import { describeId, type Resource, WAIT_FOR } from '../model/resource.js';
import { isUnknown } from '../model/value.js';

const PATH = ['metadata', 'annotations', WAIT_FOR];

/** Refuses a bad `nyl/wait-for` now, since the wait comes only after the writes. */
export async function checkWaitFor(resources: readonly Resource[]): Promise<void> {
  for (const resource of resources.filter(({ summary }) => summary.hasWaitFor)) {
    const rule = valueAt(resource.body, ...PATH);
    if (isUnknown(rule)) continue;
    const { parseWaitFor } = await import('../model/wait-for.js');
    try {
      parseWaitFor(String(rule));
    } catch (error) {
      const { message, hint } = error as NylError;
      const { locate, chain } = resource.origin;
      throw new NylError(`${describeId(resource)} has an invalid ${WAIT_FOR}: ${message}`, {
        location: locate(PATH),
        chain,
        hint,
      });
    }
  }
}
