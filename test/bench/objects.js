import { execFileSync } from 'node:child_process';
import { isDeepStrictEqual } from 'node:util';

export const kubectl = (args, env) =>
  execFileSync('kubectl', args, { encoding: 'utf8', maxBuffer: 2 ** 30, env: { ...process.env, ...env } });

/** The objects in a file, as kubectl reads them. */
export function readObjects(file) {
  const printed = kubectl(['patch', '--local', '--type=merge', '--patch={}', '--output=json', '--filename', file]);
  return printed.split(/^(?=\{$)/m).map((text) => JSON.parse(text));
}

/** Kustomize drops nulls and empty maps, which mean nothing to Kubernetes. */
function withoutEmpties(value) {
  if (Array.isArray(value)) return value.map(withoutEmpties);
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, withoutEmpties(item)]);
  return Object.fromEntries(entries.filter(([, item]) => item !== null && !isDeepStrictEqual(item, {})));
}

/** nyl fills in namespaces, and leaves out hooks that no install or upgrade runs. */
function comparable(objects) {
  const kept = objects.filter(({ metadata }) =>
    /install|upgrade/.test(metadata.annotations?.['helm.sh/hook'] ?? 'install'),
  );
  return kept
    .map(({ metadata: { namespace: _, ...metadata }, ...rest }) => withoutEmpties({ ...rest, metadata }))
    .map((object) => ({ id: `${object.kind} ${object.metadata.name}`, object }))
    .sort((a, b) => a.id.localeCompare(b.id) || JSON.stringify(a).localeCompare(JSON.stringify(b)));
}

/** Throws unless each of `[name, objects]` has the objects of the first. Returns their number. */
export function checkSameObjects([[firstName, firstObjects], ...others]) {
  const expected = comparable(firstObjects);
  if (expected.length === 0) throw new Error(`${firstName} produced no objects`);
  for (const [name, objects] of others) {
    const actual = comparable(objects);
    const differing =
      expected.find((each, index) => !isDeepStrictEqual(each, actual[index])) ?? actual[expected.length];
    if (differing) throw new Error(`${firstName} and ${name} differ, first at ${differing.id}`);
  }
  return expected.length;
}
