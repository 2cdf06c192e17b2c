import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { NylError } from '../../src/model/errors.js';
import { fromJson, toJson } from '../../src/model/value.js';
import { writeTree } from '../support/files.js';
import { failure, newTemplates, render, templateFile } from './support.js';

describe('the context', () => {
  const secrets = (get) => ({ Secrets: new Map([['default', new Map([['get', get]])]]) });

  test('a function wins over the method of its name, and is given plain values', () => {
    const template = '{% set key %}a{{ 1 }}{% endset %}k: {{ Secrets.default.get(key, {"x": (1, 2)}) }}';
    expect(
      render(
        template,
        secrets((...args) => args),
      ),
    ).toEqual({ k: ['a1', { x: [1, 2] }] });
    expect(failure('{{ Secrets.default.gte("a") }}', secrets(String)).hint).toBe('did you mean "get"?');
    expect(failure('{{ Secrets.default.get(key="a") }}', secrets(String)).message).toContain('no named arguments');
  });

  test('a key such as "items" is the user’s, until it is called', () => {
    const template = 'k: {{ [Values.items, Values.keys() | list, Values.values is defined, Values.get("get")] }}';
    expect(render(template, { Values: { items: [1], get: 2 } })).toEqual({ k: [[1], ['items', 'get'], false, 2] });
  });

  test('a function’s error gets the place of the call, and other exceptions pass untouched', () => {
    const throwing = (error) =>
      secrets(() => {
        throw error;
      });
    const files = { inner: '{% macro m() %}\nk: {{ Secrets.default.get("a") }}{% endmacro %}{{ m() }}' };
    expect(failure('{% include "inner" %}', throwing(new NylError('no key')), files).location).toMatchObject({
      line: 2,
      column: 7,
    });
    const signal = new Error('open the store first');
    expect(() => render('{% import "inner" as inner %}', throwing(signal), files)).toThrow(
      expect.toSatisfy((error) => error === signal),
    );
  });

  test('an imported macro sees it without "with context"', () => {
    const files = { lib: '{% macro name() %}{{ Values.name }}{% endmacro %}' };
    expect(render('{% import "lib" as lib %}k: {{ lib.name() }}', { Values: { name: 'web' } }, files)).toEqual({
      k: 'web',
    });
  });

  test.each(['', '{{ fail("stop") }}'])('changes to it end with the render %s', (ending) => {
    const original = { list: [2, 1], map: { a: 1, b: 2 } };
    const context = { Values: fromJson(original) };
    const changes =
      'Values.list.append(3), Values.list.sort(), Values.map.pop("a"), Values.map.update(a=5), Values.update(z=1)';
    const run = () => render(`before: {{ Values }}\n{% do ${changes} %}after: {{ Values }}${ending}`, context);
    if (ending) expect(run).toThrow('stop');
    else expect(run()).toEqual({ before: original, after: { list: [1, 2, 3], map: { b: 2, a: 5 }, z: 1 } });
    expect(JSON.stringify(toJson(context.Values))).toBe(JSON.stringify(original));
  });

  test('the state of an imported template does not reach the next render', () => {
    const file = templateFile('{% import "lib" as lib %}{% do lib.seen.append(1) %}{{ lib.seen }}', {
      lib: '{% set seen = [] %}',
    });
    const templates = newTemplates();
    expect([1, 2].map(() => templates.render(file, {})[0].value)).toEqual([[1], [1]]);
  });
});

describe('files', () => {
  const top = writeTree({
    'pkg [é]/templates/main.yaml':
      '\ufeffa: {% include "_a" %}\r\nb: {% include "_b" %}\r\nc: |\r\n  {% include "../_a" %}\r\n',
    'pkg [é]/_a': 'root',
    'pkg [é]/templates/_a': 'beside',
    'pkg [é]/templates/_b': 'beside',
    'pkg [é]-private/key': 'private',
  });
  const root = join(top, 'pkg [é]');
  symlinkSync(join(top, 'pkg [é]-private'), join(root, 'link'));

  test('are found from the package, then beside the including file, with any line ends', () => {
    const [{ value }] = newTemplates().render({ root, path: join(root, 'templates/main.yaml') }, {});
    expect(toJson(value)).toEqual({ a: 'root', b: 'beside', c: 'root\n' });
  });

  test.each(['../pkg [é]-private/key', 'link/key', join(top, 'pkg [é]-private/key')])('%s is out of reach', (name) => {
    for (const text of ['{% include name ignore missing %}', '{% import name as m %}', '{% extends name %}']) {
      expect(() => newTemplates().render({ root, path: join(root, 'main.yaml'), text }, { name })).toThrow(
        'outside the package',
      );
    }
  });

  test('are compiled once for a run', () => {
    const folder = writeTree({ 'main.yaml': 'v: {{ v }}' });
    const file = { root: folder, path: join(folder, 'main.yaml') };
    const templates = newTemplates();
    templates.render(file, { v: 1 });
    writeFileSync(file.path, '{% broken');
    expect(toJson(templates.render(file, { v: 2 })[0].value)).toEqual({ v: 2 });
  });
});
