import { NylError } from '../model/errors.js';
import { type JsonObject, objectsAt, stringAt, valueAt } from '../model/json.js';
import { WAIT_FOR } from '../model/resource.js';
import { parseWaitFor, type WaitFor } from '../model/wait-for.js';
import { explain, failed, type Health, isStale, progressing, READY, UNSEEN } from './conditions.js';

const sameWord = (a: string | undefined, b: string) => a?.toLowerCase() === b.toLowerCase();

function byCondition(object: JsonObject, { name, status }: WaitFor & { type: 'condition' }): Health {
  const found = objectsAt(object, 'status', 'conditions').find((each) => sameWord(stringAt(each, 'type'), name));
  if (!found) return progressing(`it has no condition ${name} yet`);
  if (isStale(object, found.observedGeneration ?? valueAt(object, 'status', 'observedGeneration'))) return UNSEEN;
  return sameWord(stringAt(found, 'status'), status)
    ? READY
    : progressing(`${name} is not ${status} (${explain(found)})`);
}

function byJsonPath(object: JsonObject, { path, value, select }: WaitFor & { type: 'jsonpath' }): Health {
  const [found, ...more] = select(object);
  if (found === undefined) return progressing(`${path} is not set yet`);
  if (more.length > 0) return failed(`${WAIT_FOR} needs one value, but ${path} matches ${more.length + 1}`);
  if (value === undefined) return READY;
  if (typeof found === 'object' && found !== null) return failed(`${WAIT_FOR} cannot compare ${path}, a list or a map`);
  if (String(found).trim() === value) return READY;
  // Any field outside the status may be a secret.
  return progressing(/^\{?\.?status\./.test(path) ? `${path} is ${found}, not ${value}` : `${path} has another value`);
}

/** Judges a live object by `rule`, the text of its `nyl/wait-for`. */
export function healthByAnnotation(object: JsonObject, rule: string): Health {
  try {
    const waitFor = parseWaitFor(rule);
    if (waitFor.type === 'none') return READY;
    return waitFor.type === 'condition' ? byCondition(object, waitFor) : byJsonPath(object, waitFor);
  } catch (error) {
    // The source's annotation was checked, but the live one may have been edited.
    if (error instanceof NylError) return failed(`its ${WAIT_FOR} is invalid: ${error.message}`);
    throw error;
  }
}
