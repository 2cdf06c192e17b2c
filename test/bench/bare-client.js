// The floor of a first apply: a dry run and then a write of each ready-made object, a wait for CRDs, and no other work.
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const AT_ONCE = 32;
const POLL_MS = 50;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

const [clusterDir, objectsFile] = process.argv.slice(2);
const read = (name) => readFileSync(join(clusterDir, name), 'utf8');
const [server] = /https:\/\/127\.0\.0\.1:\d+/.exec(read('kubeconfig'));
const credentials = { ca: read('ca.crt'), cert: read('admin.crt'), key: read('admin.key') };
const session = connect(server, { ...credentials, maxSessionMemory: 1024 });

function request(method, path, headers, body) {
  return new Promise((resolve, reject) => {
    const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body });
    let text = '';
    stream.setEncoding('utf8').on('error', reject);
    stream.on('data', (chunk) => (text += chunk));
    stream.on('response', (answer) => stream.on('end', () => resolve({ status: answer[':status'], text })));
    if (body) stream.end(JSON.stringify(body));
  });
}

const rootOf = (apiVersion) => `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`;
const isCrd = ({ kind }) => kind === 'CustomResourceDefinition';

/** By `apiVersion/kind`, the resources that the server has in these API versions. */
async function discover(apiVersions) {
  const entriesOf = async (apiVersion) => {
    const { status, text } = await request('GET', rootOf(apiVersion));
    const resources = status === 200 ? JSON.parse(text).resources.filter(({ name }) => !name.includes('/')) : [];
    return resources.map((resource) => [`${apiVersion}/${resource.kind}`, resource]);
  };
  return new Map((await Promise.all([...new Set(apiVersions)].map(entriesOf))).flat());
}

/** The same requests as nyl's, but each asks for the smallest answer. */
async function send(object, served, isDryRun) {
  const { apiVersion, kind, metadata } = object;
  const { name, namespaced } = served.get(`${apiVersion}/${kind}`);
  const collection = `${rootOf(apiVersion)}${namespaced ? `/namespaces/${metadata.namespace}` : ''}/${name}`;
  const query = `?fieldManager=bare&fieldValidation=Ignore${isDryRun ? '&dryRun=All' : ''}`;
  const [method, path, type] =
    isDryRun && isCrd(object)
      ? ['POST', collection, 'json']
      : ['PATCH', `${collection}/${metadata.name}`, 'apply-patch+yaml'];
  const headers = { accept: METADATA_ONLY, 'content-type': `application/${type}` };
  const { status, text } = await request(method, path + query, headers, object);
  if (status >= 300) throw new Error(`${path} was refused: ${text}`);
}

async function sendAll(objects, served, isDryRun) {
  const waiting = objects.values();
  const work = async () => {
    for (const object of waiting) await send(object, served, isDryRun);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

async function untilServed(crds) {
  const versionOf = ({ group, versions }) => `${group}/${versions.find(({ served }) => served).name}`;
  for (; ; await sleep(POLL_MS)) {
    const served = await discover(crds.map(({ spec }) => versionOf(spec)));
    if (crds.every(({ spec }) => served.has(`${versionOf(spec)}/${spec.names.kind}`))) return;
  }
}

const { items } = JSON.parse(readFileSync(objectsFile, 'utf8'));
const apiVersions = items.map(({ apiVersion }) => apiVersion);
const served = await discover(apiVersions);
const isServed = ({ apiVersion, kind }) => served.has(`${apiVersion}/${kind}`);
for (const isDryRun of [true, false]) await sendAll(items.filter(isServed), served, isDryRun);
await untilServed(items.filter(isCrd));
const instances = items.filter((object) => !isServed(object));
await sendAll(instances, await discover(instances.map(({ apiVersion }) => apiVersion)), false);
session.close();
