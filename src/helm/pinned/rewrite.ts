// Turns each call of a function that is random or reads the clock into a call of a template of nyl's own:
// `F ARGS` becomes `list "F" SITE ARGS | include "nyl.call"`, which also works after a pipe.
// The patterns mean the same in JavaScript and in Go, because Helm applies them to the text that `tpl` runs.
import { GENERATED_API } from '../../model/chart.js';

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|\x60[^\x60]*\x60|'(?:[^'\\\n]|\\.)+'`;
const MAX_PARENTHESES = 10;

function parenthesized(depth: number): string {
  const inner = depth > 1 ? `|${parenthesized(depth - 1)}` : '';
  return String.raw`\((?:${STRING}|[^()"\x60']${inner})*\)`;
}

/** From `{{` to `}}`. */
export const ACTION = String.raw`\{\{(?:-?\s*/\*[\s\S]*?\*/\s*-?|(?:${STRING}|[^"\x60'])*?)\}\}`;
/** Keeps a comment from being taken for code. */
export const COMMENT = String.raw`^\{\{-?\s*/\*`;

const BEFORE = String.raw`^((?:${STRING}|[^"\x60'])*?[^\w.$"\x60'])`;
const ARGUMENTS = String.raw`((?:${STRING}|[^()|"\x60']|${parenthesized(MAX_PARENTHESES)})*?)`;
const END = String.raw`(\s*(?:[|)]|\}\}$)|\s-\}\}$)`;
const END_IN_SORT = String.raw`(\s*\|\s*(?:uniq\s*\|\s*)?sortAlpha\b)`;

/** Stands in a replacement for the number of the place that makes the call. */
export const SITE = 'SITE';

export interface Rule {
  /** Rules out most actions cheaply. */
  names: string;
  /** The names are those of fields, and not of functions. */
  isField?: boolean;
  /** Matches the first call in an action. */
  pattern: string;
  replacement: string;
}

/** `include` gives text, and `conversion` turns that into what the function would have given. */
function command(names: string, conversion = '', end = END): Rule {
  const replacement = `$1 list "$2" ${SITE} $3 | include "nyl.call"${conversion} $4`;
  return { names, pattern: String.raw`${BEFORE}(${names})\b${ARGUMENTS}${end}`, replacement };
}

/** A function without arguments can be an argument itself, as in `date "2006" now`. */
function operand(names: string, conversion = ''): Rule {
  const replacement = `$1(list "$2" ${SITE} | include "nyl.call"${conversion})`;
  return { names, pattern: String.raw`${BEFORE}(${names})\b`, replacement };
}

export const TIME_LAYOUT = '2006-01-02T15:04:05.999999999Z07:00';

/** Go gives the entries of a map in any order. */
export const ORDER_RULES = [command('keys|values', ' | fromJsonArray'), command('tpl')];

const RANDOM_COMMANDS = [
  command('randAlphaNum|randAlpha|randAscii|randNumeric|randBytes|shuffle|bcrypt|htpasswd|encryptAES|genPrivateKey'),
  command('randInt', ' | atoi'),
  command('gen(?:CA|SelfSignedCert|SignedCert)(?:WithKey)?', ' | fromJson'),
];
const RANDOM_RULES = [...RANDOM_COMMANDS, operand('uuidv4')];

const DATE_RULE = command('dateInZone|date_in_zone|htmlDateInZone|htmlDate|date|ago|durationRound');

export const PINNING_RULES = [
  ...RANDOM_RULES,
  command('buildCustomCert', ' | fromJson'),
  DATE_RULE,
  operand('now', ` | toDate "${TIME_LAYOUT}"`),
  ...ORDER_RULES,
];

const UNREPEATABLE_OPERANDS = 'uuidv4|now';
// `toDate` uses the local time zone.
const UNREPEATABLE_COMMANDS = [...RANDOM_COMMANDS, DATE_RULE]
  .map(({ names }) => names)
  .concat('toDate|mustToDate|getHostByName|keys|values')
  .join('|');
const UNREPEATABLE = `${UNREPEATABLE_COMMANDS}|${UNREPEATABLE_OPERANDS}|tpl`;

const REPEATABLE_RULES = [command('keys', ' | fromJsonArray', END_IN_SORT), command('tpl')];

/** Takes the calls that no earlier rule has. Whatever its arguments are, `fail` ends the render, and nothing catches that. */
const FAIL_RULE = { names: UNREPEATABLE, pattern: String.raw`${BEFORE}(?:${UNREPEATABLE})\b`, replacement: '$1fail' };

export const GUARD_RULES: Rule[] = [...REPEATABLE_RULES, FAIL_RULE];

/** Passes on the piped value as it is, after a `lookup` that tells nyl of the call. */
const REPORT = `| list (lookup "${GENERATED_API.apiVersion}" "${GENERATED_API.kind}" "" "any") | last`;
/** Hides a call that has been rewritten from the rules, until the last one takes it off. */
const DONE = 'nyl_done_';

/** Each call stays what it is, and is reported. */
export const WATCH_RULES: Rule[] = [
  ...REPEATABLE_RULES,
  { ...command(UNREPEATABLE_COMMANDS), replacement: `$1${DONE}$2$3 ${REPORT}$4` },
  { ...operand(UNREPEATABLE_OPERANDS), replacement: `$1(${DONE}$2 ${REPORT})` },
  FAIL_RULE,
  { names: String.raw`${DONE}\w+`, pattern: `${BEFORE}${DONE}`, replacement: '$1' },
];

/** For `Pinning.neutral`. */
export const NEUTRAL_RULE = command('sha256sum|trunc|substr');

/** Captures all that comes first, and then the path before a field, such as `$root.context`. `( … ).Field` does not match. */
const OWNER = String.raw`^((?:${STRING}|[^"\x60'])*?[^\w.$)"\x60'])((?:\$\w*)?(?:\.\w+)*)`;
const API_LIST = `$2.${DONE}APIVersions`;

/** There is no such function, so Helm refuses a template that has this anywhere. */
const UNKNOWN_FUNCTION = 'nyl_needs_server';
const OUTSIDE_STRINGS = String.raw`^((?:${STRING}|[^"\x60'])*?)`;

const field = (names: string, pattern: string, replacement: string) => ({ names, isField: true, pattern, replacement });

/** For a render in which the copy answers for the server. What it cannot answer ends the render. */
export const NO_SERVER_RULES: Rule[] = [
  command('lookup', ' | fromJson'),
  // Calls that no earlier rule could rewrite.
  { names: 'lookup|tpl', pattern: String.raw`${BEFORE}(?:lookup|tpl)\b`, replacement: '$1fail' },
  // Reaching the list of APIs by a string, as in `get . "Capabilities"`.
  {
    names: 'Capabilities|APIVersions',
    pattern: String.raw`${OUTSIDE_STRINGS}["\x60](?:Capabilities|APIVersions)["\x60]`,
    replacement: '$1(fail "")',
  },
  // Cuts Helm's built-in APIs off the list.
  field(
    'APIVersions',
    String.raw`${OWNER}\.APIVersions\b`,
    `$1(slice ${API_LIST} (list "APIVersions" ${SITE} ${API_LIST} | include "nyl.call" | atoi))`,
  ),
  // `.Capabilities` as a whole, which may be printed.
  field('Capabilities', String.raw`${OWNER}\.Capabilities([^.\w])`, '$1(fail "")$3'),
  // Either of them after `( … )`.
  field(
    'Capabilities|APIVersions',
    String.raw`${OUTSIDE_STRINGS}\.(?:APIVersions\b|Capabilities[^.\w])`,
    `$1 ${UNKNOWN_FUNCTION} `,
  ),
  field(`${DONE}APIVersions`, String.raw`\.${DONE}`, '.'),
];

/** Matches text in which one of the rules may have work. */
export function anyNameOf(rules: readonly Rule[]): string {
  const namesOf = (some: readonly Rule[]) => some.map(({ names }) => names).join('|');
  const [functions, fields] = [rules.filter(({ isField }) => !isField), rules.filter(({ isField }) => isField)];
  return String.raw`[^\w.$](?:${namesOf(functions)})\b${fields.length > 0 ? String.raw`|\.(?:${namesOf(fields)})\b` : ''}`;
}

/** Rewrites the templates of one chart, and numbers their calls of random functions from 1. */
export function rewriteAll(templates: readonly string[], rules: readonly Rule[]) {
  const compiled = rules.map((rule) => ({ rule, names: new RegExp(rule.names), pattern: new RegExp(rule.pattern) }));
  const isComment = new RegExp(COMMENT);
  let sites = 0;
  const rewriteAction = (action: string) => {
    let text = action;
    for (const { rule, names, pattern } of isComment.test(action) ? [] : compiled) {
      while (names.test(text) && pattern.test(text)) {
        text = text.replace(pattern, rule.replacement.replace(SITE, RANDOM_RULES.includes(rule) ? `${++sites}` : '-1'));
      }
    }
    return text;
  };
  const anyName = new RegExp(anyNameOf(rules));
  const rewritten = templates.map((template) =>
    anyName.test(template)
      ? template.replace(new RegExp(ACTION, 'g'), (action) => (anyName.test(action) ? rewriteAction(action) : action))
      : template,
  );
  return { rewritten, sites };
}
