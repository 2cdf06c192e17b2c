import { expect, test } from 'vitest';
import { failure, render } from './support.js';

const evaluate = (expression, context = {}) => render(`k: {{ ${expression} }}`, context).k;

test.each([
  ["'é' | b64encode", 'w6k='],
  ['80 | b64encode', 'ODA='],
  ["'w6\nk=' | b64decode", 'é'],
  ["'w6k' | b64decode", 'é'],
  ["'abc' | sha256", 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
  [
    `'{"b": [1.5, null], "a": 9007199254740993}' | fromjson | items | list`,
    [
      ['b', [1.5, null]],
      ['a', 9007199254740993n],
    ],
  ],
  [`'{\t"a":"\\\\ud83d\\\\ude00\\\\/"}' | fromjson`, { a: '😀/' }],
  ["'a: 0644\\nb: [yes]' | fromyaml", { a: 420, b: [true] }],
  ["'' | fromyaml", null],
  ["{'a': {'x': 1}, 'l': [1]} | merge({'a': {'y': 2}, 'l': []}, {'a': {'x': none}})", { a: { x: null, y: 2 }, l: [] }],
  ["[false, 0, []] | map('required', 'needed') | list", [false, 0, []]],
  ["'a.b.c' | regex_replace('\\\\.', '-')", 'a-b-c'],
  ["'a.b.c' | regex_replace('\\.', count=1)", 'ab.c'],
  ["'v1.20' | regex_replace('^v(\\d+)\\.(?P<minor>\\d+)$', '\\\\g<minor>/\\\\1/$1')", '20/1/$1'],
  ["'My_App!é' | lower | regex_replace('[^a-z0-9\\-]+', '-')", 'my-app-'],
  ["'Ab\\nab' | regex_replace('^a', '_', ignorecase=true, multiline=true)", '_b\n_b'],
  ["'Ab' | regex_replace('(?i)a', '')", 'b'],
  ["'{a}] é' | regex_replace('{\\w}]|\\\\bé', '.')", '. .'],
  ["'aab' | regex_replace('a{,1}', '-')", '---b-'],
  ["'app:1.2\\n' | regex_search('[\\d.]+$')", '1.2'],
  ["'app' | regex_search('\\d')", null],
  ["'app:1.2' | regex_search('(\\w+):(?P<tag>.*)', '\\\\1', '\\\\g<tag>')", ['app', '1.2']],
  ["'APP' | regex_search('p+', ignorecase=true)", 'PP'],
])('%s', (expression, expected) => {
  expect(evaluate(expression)).toEqual(expected);
});

test.each([
  ["'not base64!' | b64decode", 'not base64'],
  ["'/w==' | b64decode", 'UTF-8'],
  ["'a: 1' | fromjson", 'not valid JSON'],
  ["'a: [' | fromyaml", 'not valid YAML'],
  ["'a\\n---\\nb' | fromyaml", 'several YAML documents'],
  ['{} | merge([])', 'expected a map, found a list'],
  ['{} | merge({}, recursive=true)', 'no named arguments'],
  ["missing | required('set the host')", 'set the host'],
  ["none | required('set the host')", 'set the host'],
  ["'' | required('set the host')", 'set the host'],
  ['missing | required', 'missing is not defined'],
  ["fail('replicas: ' ~ 3)", 'replicas: 3'],
  ["'a' | regex_search('(')", 'invalid'],
  ["'a' | regex_search('[[:alpha:]]')", 'not implemented'],
  ["'a' | regex_replace('a', '\\\\2')", 'no such group'],
  ["'a' | toyaml(indent=4)", 'no argument "indent"'],
  ['range(99) | pprint', 'fit one line'],
  ["'a' | escape", 'no filter "escape"'],
  ['[1] | random', 'no filter "random"'],
  ['lipsum()', 'not defined'],
])('%s fails', (expression, message) => {
  expect(failure(`k: {{ ${expression} }}`).message).toContain(message);
});

test('the checksum of a captured manifest follows the lists and maps in it', () => {
  const checksum = (v) => render('{% set config %}v: {{ v }}{% endset %}k: {{ config | sha256 }}', { v }).k;
  expect(checksum('text')).toBe(evaluate("'v: text' | sha256"));
  expect(checksum([1])).not.toBe(checksum([2]));
});
