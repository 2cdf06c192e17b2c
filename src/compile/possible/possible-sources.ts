// What a template could use with other values. A render shows only what one set of values does use.
import { parseAllDocuments } from 'yaml';
import { isNylApiVersion } from '../../config/kinds.js';
import { isGlob } from '../../config/values-files.js';
import { type Location, locationAt } from '../../model/errors.js';
import { isObject, type Json, type JsonObject, valueAt } from '../../model/json.js';
import { escapeRegExp } from '../../model/text.js';
import { BEST_EFFORT } from '../../model/yaml/parse.js';
import { type Reference, writtenAddress } from '../../sources/source.js';
import type { FileReference } from './file-references.js';
import { COMPUTED, ENVIRONMENT, TemplateBranches } from './template-branches.js';

export interface PossibleSource {
  /** Undefined if not even the kind of source is known. */
  reference: Reference | undefined;
  /** Whether an expression gives some of it. */
  isComputed: boolean;
  location: Location;
}

export interface PossibleValuesFile {
  /** The entry, with `COMPUTED` and `ENVIRONMENT` in it. */
  written: string;
  /** The entry with a `*` in place of each `COMPUTED` and `ENVIRONMENT`. */
  glob: string;
}

export interface PossibleInputs {
  sources: PossibleSource[];
  valuesFiles: PossibleValuesFile[];
}

const SOURCE_KINDS = ['HelmChart', 'Kustomize', 'Package', 'Application'];
const WORTH_PARSING = new RegExp(`nyl|valuesFiles|${SOURCE_KINDS.join('|')}`);
/** Such a line most likely prints keys or items, and would spoil the syntax of those around it. */
const COMPUTED_LINE = new RegExp(`^[ \\t]*${COMPUTED}+[ \\t]*$`, 'gm');

/** The maps at the top of `text`, and those in its lists. Broken YAML gives as much as can be read. */
function manifestsIn(text: string): JsonObject[] {
  const values = parseAllDocuments(text.replace(COMPUTED_LINE, ''), BEST_EFFORT).map((document): Json => {
    try {
      return document.toJS({ maxAliasCount: -1 });
    } catch {
      // An alias has no anchor here. Without anchors, enough can be read to tell that this is a source.
      const [apiVersion, kind] = ['apiVersion', 'kind'].map((key) => String(document.get(key) ?? ''));
      return { apiVersion, kind } as JsonObject;
    }
  });
  const found = new Set(values);
  for (const value of found) {
    const items = Array.isArray(value) ? value : valueAt(value, 'items');
    if (Array.isArray(items)) for (const item of items) found.add(item);
  }
  return [...found].filter(isObject);
}

const writtenIn = (value: Json | undefined) => (typeof value === 'string' && value !== '' ? value : COMPUTED);
const textOf = (value: Json | undefined) => writtenIn(value).replaceAll(ENVIRONMENT, COMPUTED);

function mayBeSource({ apiVersion, kind }: JsonObject): boolean {
  if (textOf(kind).includes(COMPUTED)) return isNylApiVersion(apiVersion);
  return SOURCE_KINDS.includes(textOf(kind)) && (isNylApiVersion(apiVersion) || textOf(apiVersion).includes(COMPUTED));
}

function chartIn(spec: Json | undefined): Reference {
  const field = (name: string) => textOf(valueAt(spec, name));
  const hasVersion = isObject(spec) && 'version' in spec && !/^(~|null)$/i.test(field('version'));
  const version = hasVersion ? field('version') : undefined;
  return { kind: 'chart', repository: field('repository'), chart: field('chart'), version };
}

function referenceIn({ kind, spec }: JsonObject): Reference | undefined {
  if (kind === 'HelmChart') return chartIn(spec);
  if (kind === 'Kustomize') return { kind: 'kustomize', path: textOf(valueAt(spec, 'path')) };
  const has = (name: string) => valueAt(spec, name) !== undefined;
  if (kind === 'Application' && has('chart') && !has('package')) return chartIn(valueAt(spec, 'chart'));
  const isPackage = kind === 'Package' || (kind === 'Application' && has('package') && !has('chart'));
  return isPackage ? { kind: 'package', package: textOf(valueAt(spec, 'package')) } : undefined;
}

function valuesFilesIn(manifest: JsonObject): PossibleValuesFile[] {
  // A map with no kind may be a partial that is included into a `spec`.
  if ('kind' in manifest && !mayBeSource(manifest)) return [];
  const spec = isObject(manifest.spec) ? manifest.spec : manifest;
  const entries = [spec, spec.chart].flatMap((map) => (isObject(map) && 'valuesFiles' in map ? map.valuesFiles : []));
  return entries.map((entry) => {
    const written = writtenIn(isObject(entry) ? entry.path : entry);
    return { written, glob: textOf(written).replaceAll(COMPUTED, '*') };
  });
}

/** The files that an entry could name in `environments`, or in any if that is undefined. */
export function valuesReferences({ written }: PossibleValuesFile, environments?: readonly string[]): FileReference[] {
  const entries = new Set((environments ?? [COMPUTED]).map((name) => written.replaceAll(ENVIRONMENT, name)));
  return [...entries].flatMap((entry): FileReference[] => {
    const [text = '', computed] = entry.split(COMPUTED);
    const isTemplate = false;
    if (computed !== undefined) return [{ kind: 'valuesPrefix', text: text.replace(/[*?[{].*/s, ''), isTemplate }];
    return [
      { kind: 'exact', text, isTemplate },
      ...(isGlob(text) ? [{ kind: 'glob', text, isTemplate } as const] : []),
    ];
  });
}

export function possibleInputs(path: string, source: string): PossibleInputs {
  if (!WORTH_PARSING.test(source)) return { sources: [], valuesFiles: [] };
  const text = source.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const [sources, valuesFiles] = [new Map<string, PossibleSource>(), new Map<string, PossibleValuesFile>()];
  const addSource = (reference: Reference | undefined, offset = 0) => {
    const key = JSON.stringify(reference ?? COMPUTED);
    if (sources.has(key)) return;
    const location = { file: path, line: locationAt(path, text, offset).line };
    sources.set(key, { reference, isComputed: key.includes(COMPUTED), location });
  };
  const template = new TemplateBranches({ path, text });
  const isComplete = template.explore(WORTH_PARSING, (document) => {
    const before = sources.size + valuesFiles.size;
    for (const manifest of manifestsIn(document.text)) {
      if (mayBeSource(manifest)) addSource(referenceIn(manifest), document.offset);
      for (const file of valuesFilesIn(manifest)) valuesFiles.set(JSON.stringify(file), file);
    }
    return sources.size + valuesFiles.size > before;
  });
  // A document may also be built as data, and printed with `toyaml`.
  const builtKind = template.tags
    .flatMap((words) => words.filter((_, at) => /^["']?kind["']?$/.test(words[at - 2]?.value ?? '')))
    .find(({ type, value }) => type === 'string' && SOURCE_KINDS.includes(value.slice(1, -1)));
  if (builtKind || !isComplete) addSource(undefined, builtKind?.colno);
  return { sources: [...sources.values()], valuesFiles: [...valuesFiles.values()] };
}

function fieldsOf(reference: Reference): string[] {
  if (reference.kind !== 'chart') return [writtenAddress(reference)];
  return [reference.repository, reference.chart, reference.version ?? ''];
}

/** Whether `used` is what `possible` gives for some values. */
export function couldGive(possible: Reference | undefined, used: Reference): boolean {
  if (!possible) return true;
  const patterns = fieldsOf(possible).map((text) => `^${text.split(COMPUTED).map(escapeRegExp).join('.*')}$`);
  return possible.kind === used.kind && fieldsOf(used).every((text, at) => new RegExp(patterns[at] ?? '').test(text));
}
