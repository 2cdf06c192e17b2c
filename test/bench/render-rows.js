import { join } from 'node:path';
import { checkSameObjects, readObjects } from './objects.js';
import { bareHelm, helmfile, kustomize, nyl, writeChartDeployment, writeDeployment, writeHelmfile } from './tools.js';
import { releasesIn, serviceValues, times, writeCharts, writeServices } from './workloads.js';

const sameOutput = (results) => checkSameObjects(results.map(({ name, output }) => [name, readObjects(output)]));

function chartReleases({ dir, charts }) {
  const releases = releasesIn(charts ?? writeCharts(join(dir, 'charts')), join(dir, 'unpacked'));
  writeChartDeployment(join(dir, 'nyl'), releases);
  writeHelmfile(join(dir, 'helmfile'), releases);
  return releases;
}

const nylOnCharts = (dir, ...flags) => ({ name: 'nyl', command: nyl('template', join(dir, 'nyl'), ...flags) });
const helmfileOn = (dir, goal) => ({ name: 'helmfile', command: helmfile(join(dir, 'helmfile'), 'template'), goal });

function writeApplications(dir, count) {
  writeServices(dir);
  const application = (index) => ({
    name: `web-${index}`,
    namespace: 'web',
    package: './package',
    values: serviceValues(index),
  });
  return nyl('template', writeDeployment(dir, times(count, application)), '--no-cache');
}

/** A row makes its workload in `dir`. Its first contender is nyl; each other may have a `goal` for nyl against it. */
export const renderRows = {
  cold({ dir, charts }) {
    const releases = chartReleases({ dir, charts });
    return {
      title: `${releases.length} charts, --no-cache`,
      contenders: [
        nylOnCharts(dir, '--no-cache'),
        helmfileOn(dir, { faster: 2 }),
        { name: 'kustomize', command: kustomize(join(dir, 'kustomize'), releases, join(dir, 'unpacked')) },
        { name: 'bare Helm', command: bareHelm(join(dir, 'helm'), releases) },
      ],
      check: sameOutput,
    };
  },

  warm: ({ dir, charts }) => ({
    title: `${chartReleases({ dir, charts }).length} charts, nothing changed`,
    contenders: [{ ...nylOnCharts(dir), caches: true }, helmfileOn(dir, { faster: 12 })],
    check: sameOutput,
  }),

  edit({ dir, charts }) {
    const [first, ...rest] = chartReleases({ dir, charts });
    const edited = (round) => [
      { ...first, values: { ...first.values, podAnnotations: { edit: `n${round}` } } },
      ...rest,
    ];
    return {
      title: `${rest.length + 1} charts, one value of ${first.name} edited`,
      contenders: [
        { ...nylOnCharts(dir), caches: true, before: (round) => writeChartDeployment(join(dir, 'nyl'), edited(round)) },
        { ...helmfileOn(dir, { faster: 8 }), before: (round) => writeHelmfile(join(dir, 'helmfile'), edited(round)) },
      ],
      check: sameOutput,
    };
  },

  apps({ dir }) {
    const { chart, loopChart } = writeServices(dir);
    const services = times(300, serviceValues);
    writeHelmfile(
      join(dir, 'helmfile'),
      services.map((values) => ({ name: values.name, namespace: 'web', chart, values })),
    );
    const loop = { name: 'all', namespace: 'web', chart: loopChart, values: { services } };
    return {
      title: '300 applications of one package',
      contenders: [
        { name: 'nyl', command: writeApplications(join(dir, 'nyl'), 300) },
        helmfileOn(dir, { faster: 50 }),
        { name: 'one Helm loop', command: bareHelm(join(dir, 'helm'), [loop]) },
      ],
      check: sameOutput,
    };
  },

  scale({ dir }) {
    return {
      title: '3,000 applications',
      contenders: [
        { name: 'nyl', command: writeApplications(join(dir, 'large'), 3000), goal: { megabytes: 500 } },
        { name: 'nyl, 300', command: writeApplications(join(dir, 'small'), 300), goal: { slower: 10 } },
      ],
      check([large, small]) {
        const objects = readObjects(large.output);
        const shared = objects.filter(({ metadata }) => Number(metadata.name.slice('web-'.length)) < 300);
        if (objects.length !== 12_000) throw new Error(`nyl produced ${objects.length} objects, not 12,000`);
        checkSameObjects([
          [small.name, readObjects(small.output)],
          [large.name, shared],
        ]);
        return objects.length;
      },
    };
  },

  version: () => ({
    title: 'nyl --version',
    contenders: [{ name: 'nyl', command: nyl('--version') }, emptyNode(25)],
  }),

  package: ({ dir }) => ({
    title: 'One package',
    contenders: [{ name: 'nyl', command: writeApplications(dir, 1) }, emptyNode(80)],
    check: ([first]) => sameOutput([first]),
  }),
};

function emptyNode(extraMs) {
  return { name: 'node', command: [process.execPath, '--eval', ''], goal: { extraMs } };
}
