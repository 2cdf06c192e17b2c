import type { ValidateFunction } from 'ajv';
import { NylError } from '../model/errors.js';
import { type Json, type JsonObject, setOwn } from '../model/json.js';
import { checkLetterCase } from '../model/manifest.js';
import { didYouMean } from '../model/suggest.js';
import { SpelledNumber, toJson, type Value } from '../model/value.js';
import type { YamlDocument } from '../model/yaml/read.js';
import { throwViolations, toViolations } from './violations.js';

const API_VERSIONS = {
  Deployment: 'nyl/v1',
  Application: 'nyl/v1',
  PackageMetadata: 'nyl/v1',
  Package: 'templating.nyl/v1',
  HelmChart: 'templating.nyl/v1',
  Kustomize: 'templating.nyl/v1',
};

export type NylKind = keyof typeof API_VERSIONS;

export function isNylApiVersion(apiVersion: unknown): boolean {
  return typeof apiVersion === 'string' && /^(\w+\.)?nyl(\/|$)/i.test(apiVersion);
}

/** The nyl kind of a document, or undefined for any other document. */
export function nylKindOf({ value, locate }: YamlDocument): NylKind | undefined {
  if (!(value instanceof Map)) return undefined;
  if (!value.has('apiVersion') || !value.has('kind'))
    checkLetterCase(value.keys(), ['apiVersion', 'kind'], (key) => ({
      file: locate([key]).file,
      line: locate([key]).line,
    }));
  if (!isNylApiVersion(value.get('apiVersion'))) return undefined;
  const kind = String(value.get('kind') ?? '');
  if (Object.hasOwn(API_VERSIONS, kind)) return kind as NylKind;
  const guess = didYouMean(kind, Object.keys(API_VERSIONS));
  throw new NylError(kind ? `nyl has no kind "${kind}"` : 'this document has no kind', {
    location: locate(['kind']),
    hint: guess ?? 'use Application, Package, HelmChart or Kustomize',
  });
}

const USER_DATA = new Set(['merge', 'value', 'parameters']);
/** Maps whose keys the user names, so that one called `values` is no field. */
const NAMED_ENTRIES = new Set(['environments', 'secretStores']);
const VERSIONS = new Set(['version', 'kubeVersion']);

/**
 * The fields of a nyl kind. One that is null counts as left out, and `version: 1.10` keeps its zero.
 * `values` are left empty: they are read from the document, where they keep their order and spelling.
 */
export function toFields(value: Value, areNames = false): Json {
  if (Array.isArray(value)) return value.map((item) => toFields(item));
  if (!(value instanceof Map)) return toJson(value);
  const fields: JsonObject = {};
  value.forEach((item, key) => {
    if (areNames && item !== null) setOwn(fields, key, toFields(item));
    else if (USER_DATA.has(key) && (item !== null || key === 'value')) setOwn(fields, key, toJson(item));
    else if (key === 'values' && item instanceof Map) fields.values = {};
    else if (VERSIONS.has(key) && item instanceof SpelledNumber) fields[key] = item.spelling;
    else if (item !== null) setOwn(fields, key, toFields(item, NAMED_ENTRIES.has(key)));
  });
  return fields;
}

/** The fields of `document`, checked against the schema of its kind. All faults are reported together. */
export function readKind<T>(document: YamlDocument, validate: ValidateFunction<T>): T {
  if (!(document.value instanceof Map)) {
    throw new NylError('this document is not a map', {
      location: document.locate(),
      hint: 'start it with apiVersion and kind',
    });
  }
  const fields = toFields(document.value);
  if (!validate(fields)) throwViolations(toViolations(validate.errors), [], document.locate);
  return fields as T;
}
