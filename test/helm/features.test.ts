import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packChart } from '../support/charts.js';
import { requestFor, withHelm, writeChart } from './support.js';

const featuresOf = async (chart, values = {}) => {
  const features = await withHelm((helm) => helm.features(requestFor(chart, { values })));
  return Object.keys(features)
    .filter((feature) => features[feature] === true)
    .join();
};

const RANDOM = 'randAlphaNum randInt genCA genPrivateKey uuidv4 shuffle keys values';

test.each([
  ...RANDOM.split(' ').map((name) => [`{{ .a | ${name} }}`, 'random']),
  ...'now ago date dateInZone htmlDate getHostByName'.split(' ').map((name) => [`{{(${name})}}`, 'clock']),
  ['{{- $s := lookup "v1" "Secret" "" "" -}}', 'lookup'],
  ['{{ printf "}}%s"\n  now }}', 'clock'],
  [`{{ print '"' now "a" }}`, 'clock'],
  ...['htpasswd', 'bcrypt', 'encryptAES'].map((name) => [`{{ .a | ${name} }}`, 'random']),
  ['{{ print "/*" now "*/" }}', 'clock'],
  ['{{ tpl "{{\\nnow }}" . }}', 'clock,tpl'],
  ['{{ .Release.Revision }}', 'revision'],
  ['{{ toJson $.Release }}', 'revision'],
  ['{{ .Release.Name }}', ''],
  ['{{/* " */}}{{ now }}{{/* " */}}', 'clock'],
  ['now {{ .Values.now }} {{ $date }} {{ .keys }} lookup {{ nowhere }}', ''],
  ['{{/* now */}}{{ fail "is now a date" }}{{ dict `values` 1 }}', ''],
])('%s gives "%s"', async (template, expected) => {
  expect(await featuresOf(writeChart(template))).toBe(expected);
});

test('template text in default values, other files and given values counts', async () => {
  expect(await featuresOf(writeChart('', { 'values.yaml': 'a: "{{ printf \\"%s\\" now }}"' }))).toBe('clock');
  expect(await featuresOf(writeChart('', { 'values.yaml': 'a: "{{ .b }}" # for now' }))).toBe('');
  expect(await featuresOf(writeChart('', { 'files/a.conf': '{{ uuidv4 }}' }))).toBe('random');
  expect(await featuresOf(writeChart(''), { a: [{ b: '{{ now }}' }], '{{ uuidv4 }}': 'lookup' })).toBe('random,clock');
});

const API_LIST = '.Capabilities.APIVersions';

test.each([
  [`{{ if and (${API_LIST}.Has "policy/v1beta1") ($${API_LIST}.Has "apps/v1") }}`, ['policy/v1beta1', 'apps/v1']],
  [`{{ ${API_LIST}.Has "example.com/v1" }}{{ ${API_LIST}.Has "policy/v1/PodDisruptionBudget" }}`, []],
  [`{{/* ${API_LIST} */}} ${API_LIST} {{ "policy/v1beta1" }}`, []],
  [`{{ ${API_LIST}.Has $api }}`, ['*']],
  [`{{ ${API_LIST}.Has (printf "%s/v1beta1" "policy") }}`, ['*']],
  [`{{ "policy/v1beta1" | ${API_LIST}.Has }}`, ['*']],
  [`{{ range ${API_LIST} }}`, ['*']],
  ['{{ toYaml .Capabilities }}', ['*']],
  ['{{ dig "Capabilities" "APIVersions" list (toJson . | fromJson) }}', ['*']],
  ['{{ .Capabilities.KubeVersion }} {{ .Values.allowedCapabilities }}', []],
  [`{{ tpl "{{ ${API_LIST}.Has .api }}" . }}`, ['*']],
])('%s tests for %j, in a template and in a value', async (text, expected) => {
  const testedApisOf = async (chart, values = {}) =>
    (await withHelm((helm) => helm.features(requestFor(chart, { values })))).testedApis;
  expect(await testedApisOf(writeChart(text))).toEqual(expected);
  expect(await testedApisOf(writeChart(''), { a: [text] })).toEqual(expected);
});

test('a stray {{ in the default values hides no test of an API', async () => {
  const defaults = `# {{ goes through tpl\npaths: [/*]\na: '{{ ${API_LIST}.Has "policy/v1beta1" }}'\ncron: 0 */5 * * *\n`;
  const chart = writeChart('', { 'values.yaml': defaults });
  expect((await withHelm((helm) => helm.features(requestFor(chart)))).testedApis).toEqual(['policy/v1beta1']);
});

test('files that .helmignore names do not count', async () => {
  expect(await featuresOf(writeChart('', { '.helmignore': '*.md\n', 'docs/a.md': '{{ now }}' }))).toBe('');
});

test('subcharts count, at any depth of archives', async () => {
  const inner = readFileSync(packChart('inner', '1.0.0', { files: { 'templates/_a.tpl': '{{ now }}' } }));
  const outer = packChart('outer', '1.0.0', { files: { 'charts/inner-1.0.0.tgz': inner } });
  expect(await featuresOf(outer)).toBe('clock');
  expect(await featuresOf(writeChart('', { 'charts/outer-1.0.0.tgz': readFileSync(outer) }))).toBe('clock');
});
