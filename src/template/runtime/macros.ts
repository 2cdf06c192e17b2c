import type { Frame } from 'nunjucks/src/runtime.js';
import { NylError } from '../../model/errors.js';
import { once } from '../../model/memo.js';
import { suggestion } from '../../model/suggest.js';
import { toDict } from './access.js';
import { type Data, type Instance, type Keywords, stored, tuple, Undefined } from './data.js';
import { here } from './progress.js';

export interface Signature {
  name: string;
  parameters: string[];
  /** The names in the macro's body. It takes `varargs`, `kwargs` and `caller` only if it reads them. */
  reads: ReadonlySet<string>;
}

export type Fallback = ((frame: Frame) => Data) | null;

export function macroAttributes({ name, parameters, reads }: Signature): Instance['attributes'] {
  const all = once(() => {
    const catches = {
      catch_varargs: reads.has('varargs'),
      catch_kwargs: reads.has('kwargs'),
      caller: reads.has('caller'),
    };
    return new Map(Object.entries<Data>({ name, arguments: tuple(parameters), ...catches }));
  });
  return { get: (attribute) => all().get(attribute), keys: () => all().keys() };
}

function unwanted({ name, parameters }: Signature, keyword: string): NylError {
  if (parameters.includes(keyword)) return new NylError(`${name} is given "${keyword}" twice`, { hint: 'remove one' });
  const hint = keyword === 'caller' ? 'a macro for "call" has to use "caller()"' : suggestion(keyword, parameters);
  return new NylError(`${name} has no argument "${keyword}"`, { hint });
}

/** Puts the arguments of one call into the macro's frame. */
export function bindMacro(
  frame: Frame,
  signature: Signature,
  fallbacks: Fallback[],
  args: Data[],
  keywords: Keywords,
): void {
  const { name, parameters, reads } = signature;
  const { variables } = frame;
  const site = here();
  const unused = new Map(keywords);
  const take = (keyword: string) => (unused.delete(keyword) ? keywords.get(keyword) : undefined);
  const absent = (parameter: string) => new Undefined(site, () => ({ message: `${name} is not given "${parameter}"` }));
  const takes = (special: string) => reads.has(special) && !parameters.includes(special);

  const given = parameters.map((parameter, index) => (index < args.length ? args[index] : take(parameter)));
  if (takes('caller')) variables.caller = take('caller') ?? absent('caller');
  if (takes('varargs')) variables.varargs = tuple(args.slice(parameters.length).map(stored));
  else if (args.length > parameters.length) {
    throw new NylError(`${name} is given too many arguments`, { hint: `it takes ${parameters.length}` });
  }
  if (takes('kwargs')) variables.kwargs = toDict(unused);
  else for (const keyword of unused.keys()) throw unwanted(signature, keyword);
  for (const [index, parameter] of parameters.entries()) {
    variables[parameter] = given[index] === undefined ? absent(parameter) : given[index];
  }
  for (const [index, parameter] of parameters.entries()) {
    const fallback = fallbacks[index];
    if (fallback && given[index] === undefined) variables[parameter] = fallback(frame);
  }
}
