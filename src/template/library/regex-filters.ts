import { createContext, Script } from 'node:vm';
import { NylError } from '../../model/errors.js';
import { once } from '../../model/memo.js';
import { isUnknown, STUB } from '../../model/value.js';
import { type Builtin, strict, variadic } from '../runtime/builtin.js';
import { asString, type Data, type Keywords, type Plain, truthy } from '../runtime/data.js';
import { MAX_REGEX_MILLISECONDS, MAX_STEPS, tooLarge } from '../runtime/limits.js';
import { asInteger } from '../runtime/numbers.js';
import { spend } from '../runtime/progress.js';
import { joined, str } from '../runtime/text.js';
import { toRegExp } from './regex.js';
import { matchesIn } from './strings.js';

// A match that backtracks without end can be stopped only by the timeout of a script.
const watched = once(() => ({ script: new Script('work()'), context: createContext({}) }));
const UNNOTICED_MILLISECONDS = 100;

function matches(text: string, pattern: Data, ignoreCase: Data, multiline: Data): RegExpExecArray[] {
  const { script, context } = watched();
  const [source, flags] = [asString(pattern), (truthy(ignoreCase) ? 'i' : '') + (truthy(multiline) ? 'm' : '')];
  const start = performance.now();
  context.work = () => matchesIn(text, toRegExp(source, flags));
  try {
    const found = script.runInContext(context, { timeout: MAX_REGEX_MILLISECONDS });
    // Slow matches count as steps, so that many of them are stopped as well.
    const slow = Math.max(0, performance.now() - start - UNNOTICED_MILLISECONDS);
    spend(200 + (slow / MAX_REGEX_MILLISECONDS) * (MAX_STEPS / 2));
    return found;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw tooLarge('the time for this regular expression', MAX_REGEX_MILLISECONDS, 'ms');
  } finally {
    context.work = undefined;
  }
}

function group(match: RegExpExecArray, name: string): string | null {
  const groups = /^\d+$/.test(name) ? match : (match.groups ?? {});
  if (Object.hasOwn(groups, name)) return (groups as Record<string, string | undefined>)[name] ?? null;
  throw new NylError('the regular expression has no such group', { hint: 'groups count from 1' });
}

const REFERENCE = /\\(?:g<(\w+)>|([1-9]\d?)|(.?))/gs;
const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\' };

function substitute(replacement: string, match: RegExpExecArray): string {
  return replacement.replace(REFERENCE, (whole, name, number, char) => {
    const text = char === undefined ? (group(match, name ?? number) ?? '') : CONTROLS[char];
    spend(1 + (text?.length ?? 0) / 16);
    if (text !== undefined || /[^\da-z]/i.test(char)) return text ?? whole;
    throw new NylError('the replacement has an unknown escape', {
      hint: 'refer to a group as "\\\\1" or "\\\\g<name>"',
    });
  });
}

function regexReplace(
  value: Plain,
  pattern: Plain,
  replacement: Plain = '',
  ignoreCase: Plain = false,
  multiline: Plain = false,
  count: Plain = 0,
): string {
  const [text, template] = [str(value), asString(replacement)];
  const parts: string[] = [];
  let done = 0;
  for (const match of matches(text, pattern, ignoreCase, multiline).slice(0, asInteger(count) || undefined)) {
    spend(template.length / 16);
    parts.push(text.slice(done, match.index), substitute(template, match));
    done = match.index + match[0].length;
  }
  return joined([...parts, text.slice(done)], '');
}

/** The first match or null. Arguments such as `'\\1'` ask for a list of its groups instead. */
function regexSearch(value: Data, [pattern, ...wanted]: Data[], keywords: Keywords): Data {
  const search = strict('pattern ignorecase? multiline?', (text, source, ignoreCase = false, multiline = false) => {
    const [match] = matches(str(text), source, ignoreCase, multiline);
    if (!match || wanted.length === 0) return match?.[0] ?? null;
    return wanted.map((reference) =>
      group(match, /^\\(?:g<(\w+)>|(\d+))$/.exec(asString(reference))?.slice(1).join('') ?? ''),
    );
  });
  return isUnknown(pattern)
    ? STUB
    : search.apply('regex_search', value, pattern === undefined ? [] : [pattern], keywords);
}

export const REGEX_FILTERS: Record<string, Builtin> = {
  regex_replace: strict('pattern replacement? ignorecase? multiline? count?', regexReplace),
  regex_search: variadic(regexSearch),
};
