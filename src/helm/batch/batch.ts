// Renders many releases of one chart in a few Helm processes. Whatever goes wrong, it throws, and single runs give the
// result or the error.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { NylError } from '../../model/errors.js';
import { parseJson } from '../../model/json.js';
import type { Value, ValueMap } from '../../model/value.js';
import { writeYaml } from '../../model/yaml/write.js';
import type { ChartFile } from '../../system/chart-archive.js';
import { withChart, withFirstTemplate } from '../chart-copy.js';
import { releaseObjects } from '../output.js';
import { type ChartRequest, flagsOf, valuesText } from '../request.js';
import type { Runner } from '../run.js';
import { skippedHookDocuments } from '../skipped-hooks.js';
import type { BatchChart } from './chart.js';
import { BATCH_KEY, LINE_START, LOOP } from './loop.js';
import type { SplitValues } from './values.js';

export interface Member extends SplitValues {
  request: ChartRequest;
}

/** What the loop gave for one release. */
interface Raw {
  /** JSON. */
  values: string;
  /** One for each of the chart's `templates`. */
  texts: Buffer[];
}

/** The documents of one release, each with the `---` and `# Source:` lines before it. */
interface Documents {
  manifests: string;
  hooks: string;
}

const SOURCE = '---\n# Source: ';
/** Helm prints unknown kinds last, by name, and then the hooks. */
const LAST_MANIFEST = 'kind: "\\U0010FFFD"';
/** What Go takes for white space. */
const SPACE = /[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]/;

const NO_ORIGIN = { chain: [], locate: () => ({ file: '' }) };

const mapOf = (fields: Record<string, Value>): ValueMap => new Map(Object.entries(fields));
const file = (path: string, text: string): ChartFile => ({ path, content: Buffer.from(text) });
const chartFile = (name: string) => file('/Chart.yaml', writeYaml({ apiVersion: 'v2', name, version: '1.0.0' }));

/** Helm's message is left out, since it may quote a secret. */
const failed = (step: string) => new NylError(`${step} did not succeed for all of them`);

function runHelm(runner: Runner, step: string, files: ChartFile[], flags: string[], input: string | Buffer) {
  const run = (archive: string) => runner.start(['template', ...flags, '--', 'batch', archive], input);
  return runner.inTurn(
    () => Number.MAX_SAFE_INTEGER,
    step,
    () => withChart(files, run),
  );
}

async function template(...[runner, step, ...rest]: Parameters<typeof runHelm>): Promise<string> {
  const { exitCode, stdout, stderr } = await runHelm(runner, step, ...rest);
  if (exitCode !== 0 || skippedHookDocuments(stderr)) throw failed(step);
  return stdout;
}

/**
 * Helm would spend a quarter of the loop's time on parsing its output. It stops at this invalid file, whose name sorts
 * first, and under `--debug` it then prints every file unparsed. If a template fails, it prints none.
 */
const STOPS_PARSING = file('/templates/!nyl-stop', '[');

async function runLoop(runner: Runner, chart: BatchChart, members: readonly Member[]): Promise<Raw[]> {
  const { request, shared } = members[0] as Member;
  const { schema, templates } = chart;
  const checked = schema?.required?.concat(members.flatMap(({ own }) => [...own.keys()])) ?? [];
  const batch = mapOf({
    templates,
    checksAll: schema !== undefined && !schema.required,
    checked: new Map(checked.map((key) => [key, true])),
    releases: members.map(({ request: { release }, own }) =>
      mapOf({ name: release.name, namespace: release.namespace, values: own }),
    ),
  });
  const values = new Map(shared).set(BATCH_KEY, batch);
  const flags = [...flagsOf({ ...request, values, includeCrds: false }), '--values=-', '--skip-schema-validation'];
  const files = [...withFirstTemplate(chart.files, LOOP), STOPS_PARSING];
  const step = `rendering ${members.length} releases`;
  const { exitCode, stdout } = await runHelm(runner, step, files, [...flags, '--debug'], valuesText(values));
  const lines = stdout.split('\n').filter((line) => line.startsWith(LINE_START));
  if (exitCode !== 1 || lines.length !== members.length) throw failed(step);
  return lines.map((line) => {
    const [merged, ...texts] = line
      .slice(LINE_START.length)
      .split(',')
      .map((text) => Buffer.from(text, 'base64'));
    return { values: String(merged), texts };
  });
}

/** Helm's own validator checks the merged values, as those of a chart that has nothing but the schema. */
async function checkSchema(runner: Runner, { schema }: BatchChart, raws: readonly Raw[]): Promise<void> {
  if (!schema) return;
  const files = [chartFile('schema'), file('/values.schema.json', schema.text)];
  const releases = raws.map(({ values }) => parseJson(values));
  await template(runner, 'checking values', files, ['--values=-'], writeYaml({ releases }));
}

/**
 * Helm splits, parses and sorts the texts as it would in single runs, as the output of a chart that only prints them.
 * They may hold secrets, so they arrive on standard input.
 */
async function sortDocuments(runner: Runner, chart: BatchChart, raws: readonly Raw[]): Promise<Documents[]> {
  const name = randomUUID();
  const files = [chartFile(name), file('/templates/last', LAST_MANIFEST)];
  const printed: Buffer[] = [];
  let end = 0;
  for (const [release, { texts }] of raws.entries()) {
    for (const [index, text] of texts.entries()) {
      if (text.every((byte) => byte === 10 || byte === 32)) continue;
      const code = `{{ substr ${end} ${end + text.length} .Values.texts }}`;
      files.push(file(`/templates/${release}/${chart.templates[index]}`, code));
      printed.push(text);
      end += text.length;
    }
  }
  const output = await template(runner, 'sorting objects', files, ['--set-file=texts=-'], Buffer.concat(printed));
  const documents = raws.map(() => ({ manifests: '', hooks: '' }));
  let part: keyof Documents = 'manifests';
  for (const piece of output.split(`${SOURCE}${name}/templates/`).slice(1)) {
    const release = documents[Number.parseInt(piece, 10)];
    if (release) release[part] += `${SOURCE}${chart.name}/templates${piece.slice(piece.indexOf('/'))}`;
    else part = 'hooks';
  }
  return documents;
}

/** As `helm template` puts its output together. */
function joined(crds: string, { manifests, hooks }: Documents): string {
  const text = crds + manifests;
  let end = text.length;
  while (SPACE.test(text[end - 1] ?? '')) end--;
  return `${text.slice(0, end)}\n${hooks}`;
}

/** The bytes differ where tests have random names. */
function agree(batched: string, alone: string): boolean {
  const texts = (output: string) => releaseObjects(output, NO_ORIGIN).map(({ yaml }) => yaml);
  return batched === alone || isDeepStrictEqual(texts(batched), texts(alone));
}

/** What `helm template` prints for each member. The one with the most values is also rendered by itself, as a witness. */
export async function renderBatch(runner: Runner, chart: BatchChart, members: readonly Member[]): Promise<string[]> {
  const raws = await runLoop(runner, chart, members);
  const sizes = members.map(({ request }) => valuesText(request.values).length);
  const chosen = sizes.indexOf(Math.max(...sizes));
  const [documents, witness] = await Promise.all([
    sortDocuments(runner, chart, raws),
    runner.template((members[chosen] as Member).request),
    checkSchema(runner, chart, raws),
  ]);
  // The files of `crds/` come first, and are no templates.
  const crds = witness.slice(0, Math.max(0, witness.indexOf(`${SOURCE}${chart.name}/templates/`)));
  const outputs = documents.map((each) => joined(crds, each));
  if (!documents[chosen]?.manifests || !agree(outputs[chosen] ?? '', witness))
    throw new NylError('the witness differs');
  return outputs;
}
