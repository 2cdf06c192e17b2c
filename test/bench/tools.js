// The same releases, written down for each tool. A release is `{name, namespace, chart: path, values}`.
// One from a `repository` has the chart's name and its `version`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { root } from '../../bin/dev/paths.js';

const KUBE_VERSION = '1.34.0';
const HELM_FLAGS = ['--include-crds', '--skip-tests', `--kube-version=${KUBE_VERSION}`];

export const nyl = (...args) => [process.execPath, join(root, 'bin/nyl.js'), ...args];

export const bareClient = (cluster, objects) => [
  process.execPath,
  join(root, 'test/bench/bare-client.js'),
  cluster,
  objects,
];

const yaml = (...documents) =>
  documents.map((each) => `---\n${stringify(each, { version: '1.1', aliasDuplicateObjects: false })}`).join('');

export function writeFiles(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** `applications` are `{name, namespace, package, values}`. */
export function writeDeployment(dir, applications, name = 'bench', settings = {}) {
  const spec = { cluster: { kubeVersion: KUBE_VERSION }, ...settings };
  return writeFiles(dir, {
    'nyl-deployment.yaml': yaml({ apiVersion: 'nyl/v1', kind: 'Deployment', metadata: { name }, spec }),
    'applications.yaml': yaml(
      ...applications.map(({ name, ...spec }) => ({
        apiVersion: 'nyl/v1',
        kind: 'Application',
        metadata: { name },
        spec,
      })),
    ),
  });
}

export function writeChartDeployment(dir, releases, settings = {}) {
  for (const { name, chart, repository = dirname(chart), version, values } of releases) {
    const spec = {
      repository,
      version,
      chart: basename(chart),
      releaseName: name,
      valuesFiles: ['_values.yaml'],
    };
    writeFiles(join(dir, 'packages', name), {
      'chart.yaml': yaml({ apiVersion: 'templating.nyl/v1', kind: 'HelmChart', spec }),
      '_values.yaml': yaml(values),
    });
  }
  return writeDeployment(
    dir,
    releases.map(({ name, namespace }) => ({ name, namespace, package: `./packages/${name}` })),
    'bench',
    settings,
  );
}

function writeValues(dir, releases) {
  writeFiles(dir, Object.fromEntries(releases.map(({ name, values }) => [`values/${name}.yaml`, yaml(values)])));
  return ({ name }) => join(dir, `values/${name}.yaml`);
}

export function writeHelmfile(dir, releases) {
  const valuesFile = writeValues(dir, releases);
  const helmDefaults = { createNamespace: false };
  const listed = releases.map(({ repository, chart, ...release }) => ({
    ...release,
    chart: repository ? `bench/${chart}` : chart,
    values: [valuesFile(release)],
  }));
  const url = releases[0].repository;
  writeFiles(dir, {
    'helmfile.yaml': yaml({ helmDefaults, repositories: url && [{ name: 'bench', url }], releases: listed }),
  });
}

export function helmfile(dir, command, { addsRepositories = false } = {}) {
  // A sync waits on the API server, so it keeps the default of all releases at once. Rendering needs only the cores.
  const rendering = command === 'template' ? [`--concurrency=${availableParallelism() * 2}`, ...HELM_FLAGS] : [];
  return [
    'helmfile',
    '--quiet',
    '--file',
    join(dir, 'helmfile.yaml'),
    command,
    ...(addsRepositories ? [] : ['--skip-deps', '--skip-refresh']),
    ...rendering,
  ];
}

/** Kustomize takes only unpacked charts, from `chartHome`. */
export function kustomize(dir, releases, chartHome) {
  const valuesFile = writeValues(dir, releases);
  const helmCharts = releases.map((release) => ({
    name: release.name,
    releaseName: release.name,
    namespace: release.namespace,
    valuesFile: valuesFile(release),
    includeCRDs: true,
    skipTests: true,
    kubeVersion: KUBE_VERSION,
  }));
  writeFiles(dir, { 'kustomization.yaml': yaml({ helmGlobals: { chartHome }, helmCharts }) });
  return ['kustomize', 'build', '--enable-helm', '--load-restrictor=LoadRestrictionsNone', dir];
}

/** One `helm template` for each release, as many at once as there are cores. */
export function bareHelm(dir, releases) {
  const valuesFile = writeValues(dir, releases);
  const fields = releases.flatMap((each) => [each.name, each.chart, each.namespace, valuesFile(each)]);
  writeFiles(dir, { arguments: fields.join('\0') });
  const render = `exec helm template "$0" "$1" -n "$2" -f "$3" ${HELM_FLAGS.join(' ')} >"$3.out"`;
  const script = `xargs -0 -n 4 -P ${availableParallelism()} sh -c '${render}' <"$0/arguments" && cat "$0"/values/*.out`;
  return ['sh', '-c', script, dir];
}
