// Writes src/model/kubernetes/*.json from the OpenAPI of a real API server. Run it after updating kube-apiserver.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { pathWithTools, root } from './paths.js';

const TYPES_BY_NAME = {
  'util.intstr.IntOrString': { type: ['integer', 'string'] },
  'api.resource.Quantity': { type: ['number', 'string'], format: 'quantity' },
};
const CHECKED_FORMATS = ['int32', 'byte'];

// The OpenAPI calls these required, but the server fills them in or accepts them empty.
const OPTIONAL_TYPES = /(Status|Condition|\.Event)$/;
const OPTIONAL_FIELDS = [
  ...['apiGroup', 'audience', 'drivers', 'endpoints', 'limits', 'lun', 'metadata', 'preference', 'revision', 'rules'],
  ...['seconds', 'served', 'spec', 'status', 'storage', 'value'],
];

/** Every OpenAPI document of a server that has all its API groups and features switched on. */
async function fetchOpenApi() {
  const dir = mkdtempSync(join(tmpdir(), 'nyl-openapi-'));
  const flags = '--runtime-config=api/all=true --feature-gates=AllAlpha=true,AllBeta=true';
  const wrapper = `#!/bin/sh\nPATH="\${PATH#*:}" exec kube-apiserver "$@" ${flags}\n`;
  writeFileSync(join(dir, 'kube-apiserver'), wrapper, { mode: 0o755 });
  const run = execa({ env: { PATH: dir + delimiter + pathWithTools, HOME: dir, KUBECONFIG: join(dir, 'kubeconfig') } });
  const get = async (path) => JSON.parse((await run('kubectl', ['get', '--raw', path])).stdout);
  const cluster = join(root, 'test/support/test-cluster');
  try {
    await run(cluster, ['up', dir]);
    const paths = Object.keys((await get('/openapi/v3')).paths).filter((path) => /^(api|apis\/[^/]+)\/v/.test(path));
    const documents = [];
    for (const path of paths.sort()) documents.push(await get(`/openapi/v3/${path}`));
    return { documents, version: await get('/version') };
  } finally {
    await run(cluster, ['down', dir]);
    rmSync(dir, { recursive: true });
  }
}

const shortName = (name) => name.replace(/^(#\/components\/schemas\/)?io\.k8s\.(api\.|[\w-]+\.pkg\.(apis\.)?)/, '');
const referenceOf = (schema) => (schema.allOf?.[0] ?? schema).$ref;
const apiVersionOf = ({ group, version }) => (group ? `${group}/${version}` : version);
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
const isEmpty = (object) => Object.keys(object).length === 0;

/** `{apiVersion: {kind: scope}}` for all that can be created. */
function scopesOf(documents) {
  const scopes = {};
  for (const [path, { post }] of documents.flatMap(({ paths }) => Object.entries(paths))) {
    if (!post || path.includes('{name}')) continue;
    const id = post['x-kubernetes-group-version-kind'];
    scopes[apiVersionOf(id)] ??= {};
    scopes[apiVersionOf(id)][id.kind] = path.includes('{namespace}') ? 'Namespaced' : 'Cluster';
  }
  return scopes;
}

/** `{apiVersion/kind: type name}` */
function kindsOf(types, scopes) {
  const entries = Object.entries(types).flatMap(([name, type]) =>
    (type['x-kubernetes-group-version-kind'] ?? [])
      .filter((id) => scopes[apiVersionOf(id)]?.[id.kind])
      .map((id) => [`${apiVersionOf(id)}/${id.kind}`, name]),
  );
  return Object.fromEntries(entries);
}

/** Only what validation needs. A type that is no object is written in place. */
function compact(schema, types, name) {
  const reference = referenceOf(schema);
  if (reference) {
    const target = shortName(reference);
    return TYPES_BY_NAME[target] ?? (types[target].properties ? { $ref: target } : compact(types[target], types));
  }
  const required = schema.required?.filter((field) => !OPTIONAL_TYPES.test(name) && !OPTIONAL_FIELDS.includes(field));
  return {
    type: schema.type,
    format: CHECKED_FORMATS.find((format) => format === schema.format),
    enum: schema.enum,
    required: required?.length ? required : undefined,
    items: schema.items && compact(schema.items, types),
    properties: schema.properties && mapValues(schema.properties, (field) => compact(field, types)),
    additionalProperties: schema.additionalProperties && compact(schema.additionalProperties, types),
  };
}

/** The entries of `table` that the kinds lead to, by the names that `linksOf` finds in an entry. */
function reachable(table, kinds, linksOf) {
  const names = new Set(Object.values(kinds));
  for (const name of names) for (const link of linksOf(table[name])) names.add(link);
  return Object.fromEntries([...names].map((name) => [name, table[name]]));
}

function schemasOf(types, kinds) {
  const schemas = mapValues(types, (type, name) => compact(type, types, name));
  const linksOf = (schema) => [...JSON.stringify(schema).matchAll(/"\$ref":"([^"]+)"/g)].map(([, name]) => name);
  return reachable(schemas, kinds, linksOf);
}

/** For each type, the fields that have a patch strategy or lead to one that has. */
function mergeRulesOf(types, kinds) {
  const rules = mapValues(types, () => ({}));
  const ruleOf = (field) => {
    const type = shortName(referenceOf(field.items ?? field) ?? '');
    const strategy = field['x-kubernetes-patch-strategy']?.split(',').find((name) => name !== 'retainKeys');
    const key = strategy && field['x-kubernetes-patch-merge-key'];
    const leadsOn = rules[type] && !isEmpty(rules[type]);
    return strategy || leadsOn ? { strategy, key, type: leadsOn ? type : undefined } : undefined;
  };
  for (let before; before !== JSON.stringify(rules); ) {
    before = JSON.stringify(rules);
    for (const [name, { properties = {} }] of Object.entries(types)) {
      rules[name] = Object.fromEntries(Object.entries(mapValues(properties, ruleOf)).filter(([, rule]) => rule));
    }
  }
  return reachable(rules, kinds, (fields) => Object.values(fields).flatMap(({ type }) => type ?? []));
}

/** One sorted entry a line, so that an update reads well as a diff. */
function table(entries) {
  const names = Object.keys(entries).sort();
  return `{\n${names.map((name) => `${JSON.stringify(name)}:${JSON.stringify(entries[name])}`).join(',\n')}\n}`;
}

const write = (file, text) => writeFileSync(join(root, 'src/model/kubernetes', file), `${text}\n`);

const { documents, version } = await fetchOpenApi();
const definitions = documents.flatMap(({ components }) => Object.entries(components.schemas));
const types = Object.fromEntries(definitions.map(([name, type]) => [shortName(name), type]));
const scopes = scopesOf(documents);
const kinds = kindsOf(types, scopes);
const head = `"minor":${Number.parseInt(version.minor, 10)},\n"kinds":${table(kinds)}`;

write('scopes.json', table(scopes));
write('merge-rules.json', `{${head},\n"types":${table(mergeRulesOf(types, kinds))}}`);
write('schemas.json', `{${head},\n"types":${table(schemasOf(types, kinds))}}`);
