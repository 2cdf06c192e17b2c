import { NylError } from '../../model/errors.js';
import { withinTime } from '../../model/time-limit.js';
import { isUnknown, STUB } from '../../model/value.js';
import { type Builtin, strict, variadic } from '../runtime/builtin.js';
import { asString, type Data, type Keywords, type Plain, truthy } from '../runtime/data.js';
import { MAX_REGEX_MILLISECONDS, tooLarge } from '../runtime/limits.js';
import { asInteger } from '../runtime/numbers.js';
import { spend } from '../runtime/progress.js';
import { joined, str } from '../runtime/text.js';
import { toRegExp } from './regex.js';
import { matchesIn } from './strings.js';

function watched<T>(work: () => T): T {
  spend(1000);
  const tooSlow = () => tooLarge('the time for this regular expression', MAX_REGEX_MILLISECONDS, 'ms');
  return withinTime(MAX_REGEX_MILLISECONDS, work, tooSlow);
}

/** True if few ways to match can be tried: no group repeats, and the text is short for the number of choices. */
function isHarmless(pattern: string, text: string): boolean {
  const choices = pattern.length > 200 || /\)[*+{]/.test(pattern) ? Number.NaN : pattern.split(/[*+?{|]/).length;
  return (text.length + 2) ** choices < 1e7;
}

const STEPS_PER_MICROSECOND = 5;

function matches(text: string, pattern: Data, ignoreCase: Data, multiline: Data): RegExpExecArray[] {
  const [source, flags] = [asString(pattern), (truthy(ignoreCase) ? 'i' : '') + (truthy(multiline) ? 'm' : '')];
  const work = () => {
    // Processor time counts as steps, so that many slow matches are stopped as well, and a busy machine stops none.
    const before = process.cpuUsage();
    const found = matchesIn(text, toRegExp(source, flags));
    spend(20 + process.cpuUsage(before).user * STEPS_PER_MICROSECOND);
    return found;
  };
  return isHarmless(source, text) ? work() : watched(work);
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
