import { isDeepStrictEqual } from 'node:util';
import type { Release } from './chart.js';
import { formatChain, formatLocation, type Location, type Step } from './errors.js';
import type { GivenValues, Printed } from './given-values.js';
import { isObject, type Json, type JsonObject, objectsAt, type Path, stringAt, valueAt } from './json.js';
import { readForeignYaml } from './yaml/read.js';
import { scanBody } from './yaml/scan.js';
import { writeYaml } from './yaml/write.js';

/** An object's identity. It has no version: the API server serves one object under all of them. */
export interface ResourceId {
  group: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface Origin {
  chain: readonly Step[];
  /** The place of the object, or of a field in it. For a chart's object, the place of its `HelmChart`. */
  locate(path?: Path): Location;
  release?: Release;
  /** The chart's file that printed the object. */
  chartFile?: string;
  /** The values of its chart, or the run of its template. */
  given?: GivenValues;
  printed?: Printed;
  /** The patches that selected it, in order. */
  patches?: readonly AppliedPatch[];
}

export interface AppliedPatch {
  location: Location;
  /** The document that has the patch, and its path there. */
  printed?: Printed;
  at: Path;
  patch: JsonObject;
  before: Resource;
  after: Json;
}

/** The kind that a CustomResourceDefinition adds. */
export interface DefinedKind {
  group: string;
  kind: string;
  namespaced: boolean;
  /** Served versions only. */
  versions: string[];
}

/** All that compiling needs to know of an object, so that a chart's text can stay unparsed. */
export interface Summary {
  apiVersion: string;
  kind: string;
  /** Empty for an object with `generateName`. */
  name: string;
  namespace?: string;
  /** The events of its `helm.sh/hook` annotation. */
  hooks: readonly string[];
  defines?: DefinedKind;
  /** It has the annotation `nyl/wait-for`. */
  hasWaitFor?: true;
}

/** The annotation that replaces an object's readiness rule. */
export const WAIT_FOR = 'nyl/wait-for';

export interface ResourceText {
  /** One document, without `---`, ending in a newline. */
  yaml: string;
  /** Where a line can go to add `metadata.namespace`, if that is safe. */
  namespaceSlot?: { offset: number; indent: number };
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function isCrd(apiVersion: string, kind: string): boolean {
  return kind === 'CustomResourceDefinition' && groupOf(apiVersion) === 'apiextensions.k8s.io';
}

function hookEvents(annotation: string | undefined): string[] {
  return annotation?.split(',').map((event) => event.trim().toLowerCase()) ?? [];
}

function definedKind(crd: JsonObject): DefinedKind {
  const served = objectsAt(crd, 'spec', 'versions').filter((version) => version.served === true);
  return {
    group: stringAt(crd, 'spec', 'group') ?? '',
    kind: stringAt(crd, 'spec', 'names', 'kind') ?? '',
    namespaced: valueAt(crd, 'spec', 'scope') !== 'Cluster',
    versions: served.map((version) => stringAt(version, 'name') ?? ''),
  };
}

export function summarize(body: JsonObject): Summary {
  const apiVersion = stringAt(body, 'apiVersion') ?? '';
  const kind = stringAt(body, 'kind') ?? '';
  return {
    apiVersion,
    kind,
    name: stringAt(body, 'metadata', 'name') ?? '',
    namespace: stringAt(body, 'metadata', 'namespace') || undefined,
    hooks: hookEvents(stringAt(body, 'metadata', 'annotations', 'helm.sh/hook')),
    hasWaitFor: valueAt(body, 'metadata', 'annotations', WAIT_FOR) === undefined ? undefined : true,
    defines: isCrd(apiVersion, kind) ? definedKind(body) : undefined,
  };
}

/** Text as the render cache keeps it. Megabytes of CRDs go from there to the output without being decoded. */
export interface StoredText extends Omit<ResourceText, 'yaml'> {
  yaml: string | Buffer;
  parsed?: ParseCache;
}

/** Remembers what documents parsed to. */
export interface ParseCache {
  bodyOf(yaml: string | Buffer, parse: () => JsonObject): JsonObject;
}

/** `Deployment.apps`, or `Service` in the core group. */
export function groupKind({ group, kind }: { group: string; kind: string }): string {
  return group ? `${kind}.${group}` : kind;
}

/** A map key for an identity. */
export function keyOf({ group, kind, namespace, name }: ResourceId): string {
  return `${group}/${kind}/${namespace ?? ''}/${name}`;
}

/** `Deployment shop/web`. */
export function describeId({ kind, namespace, name }: ResourceId): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function describeOrigin({ chain, locate, chartFile }: Origin): string {
  return `${chartFile ?? formatLocation(locate())} in ${formatChain(chain)}`;
}

/** True for what a chart, or one of its subcharts, has in `crds/`. */
export function isInCrdsFolder({ chartFile = '' }: Origin): boolean {
  return /^([^/]+\/(charts\/[^/]+\/)*)?crds\//.test(chartFile);
}

/** A manifest and where it came from. It never changes, and neither may its body. */
export class Resource implements ResourceId {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  #body: JsonObject | undefined;
  readonly #text: StoredText | undefined;

  private constructor(
    readonly summary: Summary,
    readonly origin: Origin,
    body?: JsonObject,
    text?: StoredText,
  ) {
    // Helm installs `crds/` whatever the annotations say, and old charts have `crd-install` there.
    if (isInCrdsFolder(origin)) this.summary = { ...summary, hooks: [] };
    this.group = groupOf(summary.apiVersion);
    this.kind = summary.kind;
    this.namespace = summary.namespace;
    this.name = summary.name;
    this.#body = body;
    this.#text = text;
  }

  static fromBody(body: JsonObject, origin: Origin): Resource {
    return new Resource(summarize(body), origin, body);
  }

  /** The text is parsed only if someone asks for the body. */
  static fromText(text: StoredText, summary: Summary, origin: Origin): Resource {
    return new Resource(summary, origin, undefined, text);
  }

  get body(): JsonObject {
    this.#body ??= this.#parse();
    return this.#body;
  }

  #parse(): JsonObject {
    const parse = (text = this.yaml) =>
      scanBody(text) ?? (readForeignYaml(text, this.origin.chartFile ?? describeId(this))[0] as JsonObject);
    return this.#text?.parsed?.bodyOf(this.printable, parse) ?? parse();
  }

  get yaml(): string {
    return this.printable.toString();
  }

  /** `yaml`, or its UTF-8 if that is at hand. */
  get printable(): string | Buffer {
    return this.#text?.yaml ?? writeYaml(this.body);
  }

  /** False if a chart's text shows, without being parsed, that `word` is nowhere in it. */
  mayMention(word: string): boolean {
    return this.#text?.yaml.includes(word) ?? true;
  }

  /** True if both have the same text, or the same body and no text. Nothing is parsed to find out. */
  isSameAs(other: Resource): boolean {
    const [own, theirs] = [this.#text?.yaml, other.#text?.yaml];
    if (own === undefined || theirs === undefined) return own === theirs && isDeepStrictEqual(this.#body, other.#body);
    if (typeof own === 'string' || typeof theirs === 'string') return own.toString() === theirs.toString();
    return own.equals(theirs);
  }

  withBody(body: JsonObject): Resource {
    return Resource.fromBody(body, this.origin);
  }

  inNamespace(namespace: string): Resource {
    const summary = { ...this.summary, namespace };
    if (this.#text?.namespaceSlot) {
      const { offset, indent } = this.#text.namespaceSlot;
      const line = ' '.repeat(indent) + writeYaml({ namespace });
      return Resource.fromText(
        { yaml: this.yaml.slice(0, offset) + line + this.yaml.slice(offset), parsed: this.#text.parsed },
        summary,
        this.origin,
      );
    }
    const { metadata } = this.body;
    return new Resource(summary, this.origin, {
      ...this.body,
      metadata: { ...(isObject(metadata) && metadata), namespace },
    });
  }
}
