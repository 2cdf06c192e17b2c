import { fromPointer, type Json, type JsonObject, toPointer, valueAt } from '../model/json.js';
import { keyOf } from '../model/resource.js';
import { isHook } from '../plan/desired.js';
import { autoscaledKeys, ignoredPointers } from '../plan/left-to-others.js';
import { itemNames } from '../plan/paths.js';
import type { PluginObject } from './rendering.js';

/** JSON pointers to the fields whose live value ArgoCD must keep, by object. */
export type Ignored = Map<PluginObject, string[]>;

export function ignoredFields(objects: readonly PluginObject[]): Ignored {
  const autoscaled = autoscaledKeys(objects);
  const pointersOf = ({ id, body, unstable }: PluginObject) => [
    ...unstable.map(({ path }) => toPointer(path)),
    ...ignoredPointers(body),
    ...(autoscaled.has(keyOf(id)) ? ['/spec/replicas'] : []),
  ];
  return new Map(objects.filter((object) => !isHook(object)).map((object) => [object, pointersOf(object)]));
}

/** A pointer into a list would slip when an item is added, so items with names are selected by name, in jq. */
function byName(body: JsonObject, pointer: string): string | undefined {
  let node: Json | undefined = body;
  let expression = '.';
  let isNeeded = false;
  for (const step of fromPointer(pointer)) {
    const name = Array.isArray(node) ? itemNames(node)?.[Number(step)] : undefined;
    isNeeded ||= name !== undefined;
    if (name !== undefined) expression += `[] | select(.name == ${JSON.stringify(name)}) | .`;
    else expression += `[${Array.isArray(node) ? Number(step) : JSON.stringify(step)}]`;
    node = valueAt(node, step);
  }
  return isNeeded ? expression : undefined;
}

/** An Application's `spec.ignoreDifferences`. */
export function ignoreDifferences(ignored: Ignored): JsonObject[] {
  return [...ignored].flatMap(([{ id, body }, all]) => {
    const pointers = [...new Set(all)];
    const jsonPointers = pointers.filter((pointer) => !byName(body, pointer));
    const jqPathExpressions = pointers.flatMap((pointer) => byName(body, pointer) ?? []);
    if (pointers.length === 0) return [];
    return {
      ...(id.group && { group: id.group }),
      kind: id.kind,
      ...(id.namespace && { namespace: id.namespace }),
      name: id.name,
      ...(jsonPointers.length > 0 && { jsonPointers }),
      ...(jqPathExpressions.length > 0 && { jqPathExpressions }),
    };
  });
}
