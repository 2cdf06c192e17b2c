import { resolve } from 'node:path';
import { NylError } from '../model/errors.js';
import type { JsonObject } from '../model/json.js';
import { fromJson, mapAt, mergeValues, type ValueMap } from '../model/value.js';
import { readYaml } from '../model/yaml/read.js';
import { readText } from '../system/files.js';
import { applySetFlag } from './set-flag.js';

/** Values from outside the deployment. They apply in this order, and the last wins. */
export interface ValueOverrides {
  valuesFiles?: readonly string[];
  values?: JsonObject;
  /** `key=value`, typed as by Helm's `--set`. */
  set?: readonly string[];
  setString?: readonly string[];
}

export function readValuesFile(path: string): ValueMap {
  const layers = readYaml(readText(path), path, { confidential: true }).map(({ value, locate }) => {
    if (!(value instanceof Map)) {
      throw new NylError('a values file must hold a map', {
        location: locate(),
        hint: 'write it as "key: value" lines',
      });
    }
    if (mapAt(value, 'sops').has('mac')) {
      throw new NylError('this values file is encrypted with SOPS', {
        location: { file: path },
        hint: 'list it under secretStores, and read it with Secrets.<store>.get(key)',
      });
    }
    return value;
  });
  return mergeValues(...layers);
}

export function withOverrides(
  base: ValueMap,
  { valuesFiles = [], values = {}, set = [], setString = [] }: ValueOverrides,
) {
  let merged = mergeValues(base, ...valuesFiles.map((file) => readValuesFile(resolve(file))), fromJson(values));
  for (const argument of set) merged = applySetFlag(merged, argument, '--set');
  for (const argument of setString) merged = applySetFlag(merged, argument, '--set-string');
  return merged;
}
