import { existsSync } from 'node:fs';
import { NylError } from '../model/errors.js';
import { toPointer } from '../model/field-path.js';
import type { Path } from '../model/json.js';
import { once } from '../model/memo.js';
import { spansOf } from '../model/public-text.js';
import { type Redactor, textsIn } from '../model/redactor.js';
import type { StoredText } from '../model/resource.js';
import { isStubbed, type Value } from '../model/value.js';
import type { ChartRequest } from './request.js';

const SCHEMA_FAILURE = /values don't meet the specifications of the schema/;
const YAML_FAILURE = /^YAML parse error on /;

const KUBE_VERSION_HINT = 'set cluster.kubeVersion to the version of your cluster, or use another chart version';

const HINTS: [RegExp, string][] = [
  [
    /"unavailable:http/,
    'a schema that the chart refers to could not be fetched; run this once where its URL can be reached',
  ],
  [SCHEMA_FAILURE, "change these values to fit the chart's values.schema.json"],
  [YAML_FAILURE, 'the chart printed invalid YAML; check the type and quoting of the values that this file prints'],
  [/^execution error at /, 'the chart refuses these values; its message says what it needs'],
  [/chart requires kubeVersion/, KUBE_VERSION_HINT],
  [/release name|^invalid release/, 'set releaseName to at most 53 lowercase letters, digits and dashes'],
  [/^invalid kube version/, 'set cluster.kubeVersion to a version such as 1.34.0'],
  [/^unknown flag/, 'install Helm 3.16 or newer, or set NYL_HELM to its path'],
  [/^parse error at /, 'mend the template at that line'],
  [/library charts are not installable/, 'name a chart that depends on this library chart'],
];

/** This goes by the hint, since the message may be masked. */
export const isAboutKubeVersion = (result: unknown) => result instanceof NylError && result.hint === KUBE_VERSION_HINT;

/** Helm's own message, without the warnings before it and the advice to use flags that nyl does not have. */
function messageOf(stderr: string): string {
  const start = stderr.search(/^Error: /m);
  const message = start < 0 ? stderr : stderr.slice(start + 'Error: '.length);
  return message.replace(/\s*Use --debug flag to render out invalid YAML/, '').trim();
}

function hasSecret({ release, values, lookupKubeconfig = '' }: ChartRequest, redactor: Redactor): boolean {
  if (redactor.isEmpty) return false;
  if (redactor.lookedUp.get(lookupKubeconfig)?.size) return true;
  return textsIn([release.name, release.namespace, values], { keys: true }).some((text) =>
    redactor.cameFromSecret(text),
  );
}

/** The names and content of a chart's files. */
async function chartText({ release }: ChartRequest): Promise<() => string[]> {
  const { unpackedFiles } = await import('./unpack.js');
  const { chart } = release;
  // A chart that was altered for one render is gone afterwards.
  const files = () => (existsSync(chart.path) ? unpackedFiles(chart.path) : []);
  return once(() => [chart.name, ...files().flatMap(({ path, content }) => [chart.name + path, String(content)])]);
}

/** Lets `redactor` know what a chart printed, since nyl's later errors quote its names and keys. */
export async function notePrinted(objects: readonly StoredText[], request: ChartRequest, redactor: Redactor) {
  if (!hasSecret(request, redactor)) return;
  redactor.addPrinted(() => objects.map(({ yaml }) => String(yaml)), await chartText(request));
}

export async function helmFailure(stderr: string, request: ChartRequest, redactor: Redactor): Promise<NylError> {
  const { release, values } = request;
  const message = messageOf(stderr) || 'Helm gave no reason';
  const hint =
    HINTS.find(([pattern]) => pattern.test(message))?.[1] ?? 'check the values against what the chart expects';
  const failure = (reason: string) =>
    redactor.markSafe(new NylError(`the chart ${release.chart.name} failed to render: ${reason}`, { hint }));
  if (!hasSecret(request, redactor)) return failure(message);
  const { HELM_WORDING, SCHEMA_LIMIT } = await import('./wording.js');
  const own = [HELM_WORDING, ...(await chartText(request))()];
  const given = textsIn([release.name, release.namespace, request.capabilities.kubeVersion, values], { keys: true });
  const limits = SCHEMA_FAILURE.test(message) ? spansOf(message, SCHEMA_LIMIT) : [];
  return failure(redactor.keepPublic(message, own, given, limits));
}

function* stubPointers(value: Value, path: Path): Generator<string> {
  if (isStubbed(value)) yield toPointer(path);
  if (!(value instanceof Map || Array.isArray(value))) return;
  for (const [step, item] of value.entries()) yield* stubPointers(item, [...path, step]);
}

/**
 * A failure less the schema violations of stubbed secrets, whose real type and content are unknown.
 * Undefined if there was nothing else.
 */
export function apartFromStubs(stderr: string, values: Value): string | undefined {
  const stubs = SCHEMA_FAILURE.test(stderr) ? [...stubPointers(values, [])] : [];
  if (stubs.length === 0) return stderr;
  const rest = stderr.replace(/^- .*(\n +.*)*\n?/gm, (violation) => {
    // A subchart's pointers start at its own values. Older releases of Helm 3 print no pointers.
    const pointers = [...violation.matchAll(/\bat '(.*?)':/g)].map((match) => match[1]);
    const isOfStub = pointers.some((pointer) => pointer && stubs.some((stub) => stub.endsWith(pointer)));
    return isOfStub || pointers.length === 0 ? '' : violation;
  });
  return /^- /m.test(rest) ? rest : undefined;
}
