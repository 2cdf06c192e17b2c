import { NylError } from '../model/errors.js';
import { type Json, type JsonObject, valueAt } from '../model/json.js';
import { toResources } from '../model/manifest.js';
import { type Origin, type ResourceText, type Summary, summarize } from '../model/resource.js';
import { compareText } from '../model/text.js';
import { readLeniently } from '../model/yaml/lenient.js';
import { readForeignYaml } from '../model/yaml/read.js';
import { scanDocument } from '../model/yaml/scan.js';

/** One object of a chart's output, as plain data that the cache can hold. */
export interface ChartObject extends ResourceText {
  summary: Summary;
  chartFile?: string;
}

const SOURCE = /^# Source: (.+)\n/;
const SEPARATOR = /---(?:[ \t]*\n|[ \t])/y;

/** The text between `---` lines. Each piece ends in a newline, and is a slice: megabytes are not copied. */
function* documentsOf(stream: string): Generator<string> {
  let start = 0;
  for (let at = stream.indexOf('---'); at >= 0; at = stream.indexOf('---', at + 3)) {
    SEPARATOR.lastIndex = at;
    if ((at > 0 && stream[at - 1] !== '\n') || !SEPARATOR.test(stream)) continue;
    const end = SEPARATOR.lastIndex;
    yield stream.slice(start, at);
    start = end;
  }
  yield stream.slice(start);
}

/** Blank lines at the end belong to the value only in a block scalar that says `|+`. */
function withoutBlankTail(text: string): string {
  let end = text.length;
  while (text[end - 2] === '\n' && text[end - 1] === '\n') end--;
  if (end === text.length) return text;
  for (let plus = text.indexOf('+'); plus >= 0; plus = text.indexOf('+', plus + 1)) {
    if (/[|>]\d?$/.test(text.slice(Math.max(0, plus - 2), plus))) return text;
  }
  return text.slice(0, end);
}

/** False for a List, and for anything that `toResources` would refuse. */
function isSingleObject(header: JsonObject): boolean {
  const { apiVersion, kind, name } = summarize(header);
  const namespace = valueAt(header, 'metadata', 'namespace') ?? '';
  return Boolean(apiVersion && kind && name) && kind !== 'List' && typeof namespace === 'string';
}

function parse(text: string, chartFile: string | undefined): Json[] {
  try {
    return readLeniently(text, (standard) => readForeignYaml(standard, chartFile ?? ''));
  } catch (error) {
    if (!(error instanceof NylError)) throw error;
    const place = `line ${error.location?.line} of a document printed by ${chartFile ?? 'the chart'}`;
    throw new NylError(`${error.message} (${place})`, { hint: 'check that file, and the values that it prints' });
  }
}

function objectsOf(text: string, origin: Origin): ChartObject[] {
  const { chartFile } = origin;
  const scanned = scanDocument(text);
  if (scanned?.header === null) return [];
  if (scanned?.header && isSingleObject(scanned.header)) {
    const { yaml, namespaceSlot, header } = scanned;
    return [{ yaml, namespaceSlot, summary: summarize(header), chartFile }];
  }
  const resources = parse(text, chartFile).flatMap((document) => toResources(document, origin));
  return resources.map(({ yaml: written, summary }) => {
    const yaml = (SOURCE.exec(text)?.[0] ?? '') + written;
    const rescanned = scanDocument(yaml);
    return { yaml, namespaceSlot: rescanned?.yaml === yaml ? rescanned.namespaceSlot : undefined, summary, chartFile };
  });
}

/** The objects that `helm template` printed. Ordinary documents keep their text, and are not parsed. */
export function splitOutput(output: string, origin: Origin): ChartObject[] {
  let chartFile: string | undefined;
  const lines = output.includes('\r') ? output.replaceAll('\r\n', '\n') : output;
  return [...documentsOf(lines.endsWith('\n') ? lines : `${lines}\n`)].flatMap((document) => {
    // The later documents of a file in `crds/` have no comment of their own.
    chartFile = SOURCE.exec(document)?.[1] ?? chartFile;
    return objectsOf(withoutBlankTail(document), { ...origin, chartFile });
  });
}

const isTest = ({ summary: { hooks } }: ChartObject) =>
  hooks.length > 0 && hooks.every((hook) => hook.startsWith('test'));

const CRD_FOLDER = /^([^/]+(?:\/charts\/[^/]+)*)\/crds\//;

/** Helm prints the `crds/` folders first. Those of subcharts that Chart.yaml does not list come in a random order. */
function withCrdFoldersSorted(objects: ChartObject[]): ChartObject[] {
  const chartOf = ({ chartFile = '' }: ChartObject) => CRD_FOLDER.exec(chartFile)?.[1] ?? '';
  const crds = objects.filter(chartOf).sort((a, b) => compareText(chartOf(a), chartOf(b)));
  return [...crds, ...objects.filter((object) => !chartOf(object))];
}

/** The same, in an order that every run repeats, and without the chart's tests, which nyl never runs. */
export const releaseObjects = (output: string, origin: Origin) =>
  withCrdFoldersSorted(splitOutput(output, origin).filter((object) => !isTest(object)));
