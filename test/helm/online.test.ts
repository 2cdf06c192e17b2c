// Renders of charts that ask a cluster.
import { readdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { renderWithLookup } from '../../src/analyze/lookup.js';
import { connect } from '../../src/kube/connect.js';
import { chartLookup } from '../../src/kube/gateway.js';
import { createSession } from '../../src/system/session.js';
import { nyl } from '../support/cli.js';
import { eventually, useCluster } from '../support/cluster.js';
import { writeTree } from '../support/files.js';
import { configMap, origin, render, requestFor, useHelm, withHelm, writeChart } from './support.js';

const kube = useCluster();

const chartOf = (expressions, more = '', files = {}) =>
  writeChart(
    configMap(expressions.map((expression, at) => `v${at}: {{ ${expression} | toString | quote }}`).join('\n  ')) +
      more,
    files,
  );

/** With `repeat`, the result is that of a second render, which has those alterations. */
async function online(chart, { values = {}, cacheDir = undefined, isUpgrade = false, repeat = undefined } = {}) {
  const session = createSession();
  const cluster = await connect(session, { kubeconfig: kube.kubeconfig });
  onTestFinished(cluster.close);
  const { capabilities } = await cluster.discovery();
  const view = { lookup: (options) => chartLookup(session, cluster, options, new Map()) };
  return withHelm(
    async (helm, commands) => {
      const request = { ...requestFor(chart, { values, capabilities }), isUpgrade };
      const result = await renderWithLookup(helm, view, request, origin);
      if (repeat) commands.length = 0;
      const resources = repeat ? await result.repeat({ ...request, ...repeat }, repeat.alter) : result.resources;
      const runs = commands.filter((command) => command.includes(' template '));
      return {
        ...result,
        runs: runs.length,
        withServer: runs.filter((command) => command.includes('--dry-run=server')).length,
        data: resources.find(({ kind }) => kind === 'ConfigMap').body.data,
      };
    },
    { cacheDir },
  );
}

const CALLS = [
  'randAlphaNum 12 | len',
  '7 | randNumeric | len',
  'typeOf (randInt 1 9)',
  'add1 (randInt 4 5)',
  'len uuidv4',
  'typeOf now',
  'gt now.Year 2000',
  'now | date "2006" | len',
  'toDate "2006-01-02" "2024-02-29" | date "Jan 2"',
  'dateInZone "15:04" (toDate "2006-01-02T15:04Z07:00" "2024-02-29T10:00Z") "UTC"',
  'keys (dict "a" 1) | first',
  'typeOf (keys dict)',
  'values (dict "a" 9007199254740993) | first',
  'typeOf (genCAWithKey "ca" 1 (genPrivateKey "ecdsa"))',
  '(genSelfSignedCertWithKey "a" nil nil 1 (genPrivateKey "ecdsa")).Cert | trunc 27',
  'printf "randAlpha %d | now" (len (shuffle (randAlpha (int (randInt 3 4)))))',
  'tpl "{{ randAlpha 5 | len }} {{- typeOf now -}} {{ tpl `{{ len uuidv4 }}` . }}" $',
];

const DROPPED = '(print "policy/" "v1beta1")';

const API_TESTS = [
  `.Capabilities.APIVersions.Has ${DROPPED}`,
  '$.Capabilities.APIVersions.Has "policy/v1"',
  '"apps/v1/Deployment" | .Capabilities.APIVersions.Has',
  `has ${DROPPED} .Capabilities.APIVersions`,
  'len .Capabilities.APIVersions',
  'typeOf .Capabilities.APIVersions',
  '.Capabilities.APIVersions | sortAlpha | toJson | sha256sum',
  'list .Capabilities.KubeVersion.GitVersion .Capabilities.KubeVersion.Minor .Capabilities.HelmVersion.Version',
  `include "has" (dict "root" $ "api" ${DROPPED})`,
  `tpl \`{{ .Capabilities.APIVersions.Has ${DROPPED} }} {{ len $.Capabilities.APIVersions }}\` .`,
  'print ".Capabilities.APIVersions"',
];
const HAS = { 'templates/_has.tpl': '{{ define "has" }}{{ .root.Capabilities.APIVersions.Has .api }}{{ end }}' };

const ABSENT = [
  'lookup "v1" "Secret" "default" "absent" | toJson',
  '"absent" | lookup "v1" "Namespace" "" | typeOf',
  '(lookup "apps/v1" "Deployment" "default" "absent").spec',
  'tpl `{{ lookup "v1" "ConfigMap" "default" "absent" | len }}` .',
];
const PINNED = { pinning: {} };

describe.each(['helm3', 'helm4'])('%s without a server', (helm) => {
  /** An unaltered render is always made with the server, so it is the oracle. */
  async function expectAsWithServer(chart, options, expected) {
    useHelm(helm);
    const oracle = await online(chart, { ...options, repeat: { alter: options.repeat?.alter } });
    expect(oracle.withServer).toBe(1);
    expect(await online(chart, options)).toMatchObject({ data: oracle.data, ...expected });
    return oracle.data;
  }

  test("a chart sees exactly the cluster's APIs", async () => {
    const data = await expectAsWithServer(chartOf(API_TESTS, '', HAS), {}, { runs: 1, withServer: 0 });
    expect(data).toMatchObject({ v0: 'false', v1: 'true', v2: 'true', v8: 'false' });
  });

  test.for([
    `(index . "Capabilities").APIVersions.Has ${DROPPED}`,
    `.Capabilities | toString | contains ${DROPPED}`,
    `($).Capabilities | toString | contains ${DROPPED}`,
    `get . "Capabilities" | toYaml | contains ${DROPPED}`,
    `has ${DROPPED} (dig "Capabilities" "APIVersions" list (toJson . | fromJson))`,
    'len .Values.APIVersions',
    'tpl (print "{{ look" `up "v1" "Namespace" "" "default" | len }}`) .',
  ])('%s is left to the server', async (expression) => {
    const values = { APIVersions: Array(999).fill('a') };
    await expectAsWithServer(chartOf([expression]), { values }, { runs: 2, withServer: 1 });
  });

  test('a pinned render finds nothing where the first one did', async () => {
    const chart = chartOf([...ABSENT, ...API_TESTS], '', HAS);
    await expectAsWithServer(chart, { repeat: PINNED }, { runs: 1, withServer: 0 });
  });

  test('the same if what is there is hidden from it', async () => {
    const chart = chartOf(['lookup "v1" "Namespace" "" "default" | len']);
    await expectAsWithServer(chart, { repeat: { ...PINNED, alter: () => undefined } }, { runs: 1, withServer: 0 });
  });

  test.for(['(lookup "v1" "Namespace" "" "default").metadata.name', 'lookup "v1" "Pod" "default" "" | toJson'])(
    '%s finds something, so the server is asked at once',
    async (expression) => {
      await expectAsWithServer(chartOf([...ABSENT, expression]), { repeat: PINNED }, { runs: 1, withServer: 1 });
    },
  );

  test('a pinned render that looks for something else gets the true answer', async () => {
    useHelm(helm);
    const name = '(ternary "default" "absent" (lt now.Year 2020))';
    const chart = chartOf([`lookup "v1" "Namespace" "" ${name} | dig "metadata" "name" "none"`]);
    expect(await online(chart, { repeat: PINNED })).toMatchObject({ data: { v0: 'default' }, withServer: 1 });
  });

  test('its result is cached only for as long as the object is absent', async () => {
    useHelm(helm);
    const [name, cacheDir] = [`late-${helm}`, writeTree()];
    const chart = chartOf([`lookup "v1" "Namespace" "" "${name}" | empty`, 'randAlpha 2']);
    const pinned = () => online(chart, { cacheDir, repeat: PINNED });
    expect(await pinned()).toMatchObject({ data: { v0: 'true' }, runs: 1, withServer: 0 });
    expect(await pinned()).toMatchObject({ data: { v0: 'true' }, runs: 0 });
    await kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    expect(await pinned()).toMatchObject({ data: { v0: 'false' }, runs: 1, withServer: 1 });
  });
});

const MENTIONS_LOOKUP = { 'templates/_find.tpl': '{{ define "find" }}{{ lookup "v1" "Secret" "a" . }}{{ end }}' };
const lookupChartOf = (expressions, more = '') => chartOf(expressions, more, MENTIONS_LOOKUP);

describe.each(['helm3', 'helm4'])('%s with a server', (helm) => {
  test('one run gives what the chart itself does, and shows that it generates something', async () => {
    useHelm(helm);
    const chart = lookupChartOf(CALLS);
    const { data, runs, isSteady, reads } = await online(chart);
    expect(data).toEqual((await render(requestFor(chart))).resources[0].body.data);
    expect({ runs, isSteady }).toEqual({ runs: 1, isSteady: false });
    expect(reads.join()).not.toContain('generated');
  });

  test.for([false, true])('every template sees the release as Helm shows it (upgrade: %s)', async (isUpgrade) => {
    useHelm(helm);
    const printing = (name) => `apiVersion: v1
kind: ConfigMap
metadata: {name: ${name}}
data: {direct: {{ toJson .Release | quote }}, inTpl: {{ tpl "{{ .Release.IsInstall }}" . | quote }}}
`;
    const chart = writeChart(printing('top'), {
      ...MENTIONS_LOOKUP,
      'templates/z/z/z/z/z.yaml': printing('deep'),
      'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
      'charts/sub/templates/z/z/z/z/z.yaml': printing('sub'),
    });
    const bodiesOf = ({ resources }) => resources.map(({ body }) => body);
    const bodies = bodiesOf(await online(chart, { isUpgrade }));
    expect(bodies.map(({ data }) => data.inTpl)).toEqual(Array(3).fill(`${!isUpgrade}`));
    expect(bodies).toEqual(bodiesOf(await render({ ...requestFor(chart), isUpgrade })));
  });

  test('a call counts only if it runs, and then the render is never reused', async () => {
    useHelm(helm);
    const [chart, cacheDir] = [lookupChartOf(['or .Values.given (tpl "{{ randAlpha 20 }}" .)']), writeTree()];
    const twice = async (values) => [
      await online(chart, { values, cacheDir }),
      await online(chart, { values, cacheDir }),
    ];
    expect(await twice({ given: 'mine' })).toMatchObject([1, 0].map((runs) => ({ runs, isSteady: true })));
    const [first, second] = await twice({});
    expect([first.isSteady, second.isSteady, second.runs]).toEqual([false, undefined, 1]);
    expect(second.data.v0).not.toBe(first.data.v0);
  });

  test('a chart that generates very many values is rendered as it is', async () => {
    useHelm(helm);
    const { data, runs } = await online(
      lookupChartOf(['tpl "{{ range until 5000 }}{{ randAlpha 1 }}{{ end }}" . | len']),
    );
    expect({ data, runs }).toEqual({ data: { v0: '5000' }, runs: 2 });
  });

  test('a kind whose CRD is missing needs no further run', async () => {
    useHelm(helm);
    const { resources, runs } = await online(
      lookupChartOf(['1'], '---\napiVersion: new.example/v1\nkind: Thing\nmetadata: {name: a}\n'),
    );
    expect([resources.map(({ kind }) => kind), runs]).toEqual([['ConfigMap', 'Thing'], 1]);
  });

  test('a kind that the chart does not spell out costs one more run, and nothing else', async () => {
    useHelm(helm);
    const withKind = (kind) => lookupChartOf(['1'], `---\napiVersion: v1\nkind: ${kind}\nmetadata: {name: a}\n`);
    for (const [kind, runs] of [
      ['LimitRange', 1],
      ['{{ title "limitRange" }}', 2],
    ]) {
      const result = await online(withKind(kind));
      expect(result.resources.map((resource) => resource.kind)).toContain('LimitRange');
      expect(result).toMatchObject({ runs, isSteady: true });
    }
  });
});

test('an interrupted render leaves no temporary file', async () => {
  const chart = chartOf(['lookup "v1" "Namespace" "" "default"', 'genPrivateKey "dsa"', 'genPrivateKey "rsa"']);
  const project = writeTree({
    'nyl-deployment.yaml': `apiVersion: nyl/v1
kind: Deployment
metadata: {name: demo}
---
apiVersion: nyl/v1
kind: Application
metadata: {name: demo}
spec: {chart: {repository: "${dirname(chart)}", chart: "${basename(chart)}"}, namespace: default}
`,
  });
  const TMPDIR = writeTree();
  const child = nyl(['diff', project, '--no-cache'], { env: { ...kube.env, TMPDIR } });
  // The kubeconfig, the copy of the chart and Helm's cache.
  await eventually(() => expect(readdirSync(TMPDIR).length).toBeGreaterThanOrEqual(3));
  child.kill('SIGINT');
  expect((await child).signal).toBe('SIGINT');
  expect(readdirSync(TMPDIR)).toEqual([]);
});
