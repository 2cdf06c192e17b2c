import { execaSync } from 'execa';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { matching, pickVersion } from '../../src/sources/versions.js';
import { writeTree } from '../support/files.js';

const VERSIONS = `0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.0.0-rc.1 1.0.0 v1.1.0 1.2 1.2.0-alpha 1.2.3-beta.2 1.2.3-beta.10 1.2.3
  1.2.3+build.5 1.2.9 1.3.0-0 1.3.0 1.10.0 2.0.0-rc.1 2.0.0 2.4.1 v3 2024.01.05`.split(/\s+/);
const OPERANDS = '* 0 1 1.x 0.0.3 0.2 0.2.3 1.2 1.2.x v1.2.3 1.2.3+other 1.2.3-beta.3 1.2.0-0 1.2-0 1.x-0'.split(' ');
const RANGES = [
  ...['', '=', '!=', '>', '<', '>=', '=>', '<=', '=<', '~', '~>', '^'].flatMap((operator) =>
    OPERANDS.filter((operand) => operand !== '*' || !operator).map((operand) => operator + operand),
  ),
  ...['>= 1.2, < 2', '>=1.0.0 <1.3.0', '>=1.0.0-0, <2.0.0', '1.2 - 1.4.5', '1 - 2', '^0.2 || >=2.0.0-0', '>1, !=2.0.0'],
];

test('ranges match what they match in Helm', () => {
  const chart = writeTree({
    'Chart.yaml': 'apiVersion: v2\nname: ranges\nversion: 1.0.0',
    'values.yaml': JSON.stringify({ versions: VERSIONS, ranges: RANGES }),
    'templates/all.yaml': `matches:
{{- range $range := .Values.ranges }}
  {{ quote $range }}: "{{ range $.Values.versions }}{{ if semverCompare $range . }}{{ . }} {{ end }}{{ end }}"
{{- end }}`,
  });
  const { matches } = parse(execaSync('helm', ['template', chart]).stdout);
  // The space keeps a range from being taken as the exact spelling of a version.
  const ours = (range) => VERSIONS.filter((version) => matching([version], `${range} `).length > 0);
  const shown = (range) => [range, `${ours(range).join(' ')} `.trimStart()];
  expect(Object.fromEntries(RANGES.map(shown))).toEqual(matches);
});

test('the exact spelling wins, and otherwise the newest', () => {
  expect(pickVersion(['1.2.3+b', '1.2.3+a', '1.2.9', '1.2'], '1.2.3+a', 'x')).toBe('1.2.3+a');
  expect(pickVersion(['v1.2.3', '1.2.9'], '1.2.3', 'x')).toBe('v1.2.3');
  expect(pickVersion(['1.9.0', '1.10.0', '2.0.0-rc.1', 'latest'], '*', 'x')).toBe('1.10.0');
});

test.each(['latest', '1.2.3.4', '>=', '1 ||', '1'.repeat(600)])('refuses the range %s', (range) => {
  expect(() => matching(['1.0.0'], range)).toThrow(/is not a version or a range/);
});
