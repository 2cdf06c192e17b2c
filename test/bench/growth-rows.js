// nyl's other commands and its library, each on 1,000 applications against 100.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from '../../bin/dev/paths.js';
import { startCluster } from './cluster-rows.js';
import { run } from './measure.js';
import { nyl, writeDeployment, writeFiles } from './tools.js';
import { serviceValues, times, writeServices } from './workloads.js';

const SIZES = [1000, 100];
// The greeting is masked like a secret, so that the commands which mask have work to do.
const METADATA = `apiVersion: nyl/v1
kind: PackageMetadata
spec: {parameters: {properties: {greeting: {sensitive: true}}, additionalProperties: true}}
`;

function writeApplications(dir, size) {
  const [path, namespace] = [join(dir, `size-${size}`), `size-${size}`];
  writeServices(path);
  writeFiles(path, { 'package/nyl-package.yaml': METADATA });
  const application = (index) => ({
    name: `web-${index}`,
    namespace,
    createNamespace: true,
    package: './package',
    values: serviceValues(index),
  });
  return writeDeployment(path, times(size, application), namespace);
}

/** `commandOf(path)` is timed. `prepare(path)` gives a command to run once before. */
function row(title, commandOf, { prepare, cluster = false } = {}) {
  return async (context) => {
    const env = cluster ? startCluster(context) : {};
    const contenders = [];
    for (const size of SIZES) {
      const path = writeApplications(context.dir, size);
      if (prepare) await run(prepare(path), { output: join(context.dir, 'prepared'), env });
      contenders.push({ name: `${size} applications`, command: commandOf(path), env, goal: { slower: 10 } });
    }
    return { title, contenders };
  };
}

const library = pathToFileURL(join(root, 'dist/library/index.js'));
const script = `import('${library}').then(async (nyl) => nyl.formatManifests((await nyl.render({path: process.argv[1]})).resources))`;
const bundle = (path) => nyl('bundle', path, '-o', `${path}.tgz`);
const apply = (path) => nyl('apply', path, '--no-wait', '--yes');
const argocd = ['--repo', 'https://git.example.com/bench.git', '--revision', 'main', '--source-path', '.'];
const applied = { prepare: apply, cluster: true };

export const growthRows = {
  library: row('Library: render', (path) => [process.execPath, '--eval', script, path]),
  redact: row('template --redact', (path) => nyl('template', path, '--redact')),
  check: row('check', (path) => nyl('check', path)),
  lock: row('lock', (path) => nyl('lock', path)),
  images: row('images', (path) => nyl('images', path)),
  bundle: row('bundle', bundle),
  'from-bundle': row('template of a bundle', (path) => nyl('template', `${path}.tgz`), { prepare: bundle }),
  argocd: row('argocd apps', (path) => nyl('argocd', 'apps', path, ...argocd)),
  diff: row('diff', (path) => nyl('diff', path), applied),
  status: row('status', (path) => nyl('status', path), applied),
  delete: row('delete --dry-run', (path) => nyl('delete', path, '--all', '--dry-run'), applied),
};
