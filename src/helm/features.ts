import type { ChartFeatures } from '../model/chart.js';
import type { Value } from '../model/value.js';
import type { ChartFile } from '../system/chart-archive.js';
import { callOf, stretchesOf } from './actions.js';
import { mayTestApis, testedApisIn } from './tested-apis.js';

// `keys` and `values` return a map's entries in Go's random order.
const RANDOM = callOf(String.raw`rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|keys|values`);
// The date functions take the current time in place of an argument that is no time, and use the local time zone.
const CLOCK = callOf(
  'now|ago|date|dateInZone|date_in_zone|htmlDate|htmlDateInZone|durationRound|toDate|mustToDate|getHostByName',
);
const LOOKUP = callOf('lookup');
const TPL = callOf('tpl');
// A helper may be handed `.Release` itself, or all of it may be printed.
const REVISION = /\.Revision\b|\.Release\b(?!\.)/;

const TEMPLATE_FILE = /\/templates\//;

/** The code between `{{` and `}}`, less its comments and the strings that `tpl` could not run. */
function codeOf(template: string): string {
  let code = '';
  for (const stretch of stretchesOf(template)) {
    code += `${stretch.code} ${stretch.token.includes('{{') ? unescaped(stretch.token) : ''} `;
  }
  return code;
}

/** The same with all its strings. */
function wholeCodeOf(template: string): string {
  return Array.from(stretchesOf(template), ({ code, token }) => code + token).join('');
}

/** Keeps an escape such as `\n` from hiding the word after it. */
function unescaped(text: string): string {
  return text.replace(/\\[nrt]/g, ' ');
}

/** The code of a file that a chart may decode and hand to `tpl`. Its quotes may be YAML's, so strings count too. */
function possibleCodeOf(text: string): string {
  let code = '';
  for (let start = text.indexOf('{{'); start >= 0; ) {
    const next = text.indexOf('{{', start + 2);
    const stretch = text.slice(start, next < 0 ? undefined : next);
    // A `}}` inside a string ends nothing.
    const end = /^(?:[^"`}]|"[^"\n]*"|`[^`]*`|\}(?!\})){0,9999}\}\}/.exec(stretch)?.[0].length;
    code += `${stretch.slice(0, end)} `;
    start = next;
  }
  return unescaped(code);
}

function featuresOfCode(code: string): Omit<ChartFeatures, 'testedApis'> {
  const has = (pattern: RegExp) => pattern.test(code);
  return {
    random: has(RANDOM),
    clock: has(CLOCK),
    lookup: has(LOOKUP),
    tpl: has(TPL),
    revision: has(REVISION),
    kubeVersion: has(/\.KubeVersion\b/),
    wholeKubeVersion: has(/\.KubeVersion\b(?!\.(Version|GitVersion|Major|Minor)\b)/),
  };
}

export function featuresOfChart(all: readonly ChartFile[]): ChartFeatures {
  const files = all.filter(({ content }) => content.includes('{{'));
  const texts = files.map(({ path, content }) => ({ path, text: content.toString() }));
  const code = texts.map(({ path, text }) => (TEMPLATE_FILE.test(path) ? codeOf : possibleCodeOf)(text));
  const testedApis = texts
    .filter(({ text }) => mayTestApis(text))
    .flatMap(({ path, text }) => testedApisIn((TEMPLATE_FILE.test(path) ? wholeCodeOf : possibleCodeOf)(text)));
  return { ...featuresOfCode(code.join(' ')), testedApis };
}

function* stringsOf(value: Value): Generator<string> {
  if (typeof value === 'string') yield value;
  else if (value instanceof Map || Array.isArray(value)) for (const item of value) yield* stringsOf(item);
}

/** Adds the features of template text in `values`, which many charts run with `tpl`. */
export function withFeaturesOfValues(chart: ChartFeatures, values: Value): ChartFeatures {
  const texts = [...stringsOf(values)];
  const mentioned = Object.entries(featuresOfCode(texts.map(codeOf).join(' ')));
  const testedApis = [...chart.testedApis, ...texts.filter(mayTestApis).map(wholeCodeOf).flatMap(testedApisIn)];
  return { ...chart, ...Object.fromEntries(mentioned.filter(([, isMentioned]) => isMentioned)), testedApis };
}
