import { execa } from 'execa';
import { expect, test } from 'vitest';
import { applySetFlag } from '../../src/config/set-flag.js';
import { parseJson } from '../../src/model/json.js';
import { fromJson, toJson } from '../../src/model/value.js';
import { writeTree } from '../support/files.js';
import { chart } from '../support/manifests.js';

const dir = writeTree(chart('echo', 'values: {{ toJson .Values | b64enc }}'));

test.each([
  ['--set', 'a=1,b=-2,c=0,d=007,e=1.10,f=1e3,g=+5,h=9007199254740993,i=99999999999999999999'],
  ['--set', 'a=true,b=FALSE,c=yes,d=,e=x=y,f= z '],
  ['--set', 'a.b.c=1,a.b.d=2,e\\.f=x\\,y,g=back\\\\slash,'],
  ['--set', 'a={1,b,true},c[2].d=x,c[0]=y,e[0][1]=z'],
  ['--set-string', 'a=1,b=true,c={1,null},d=é😀'],
])('%s %s means what it means to Helm', async (flag, argument) => {
  const { stdout } = await execa('helm', ['template', `${dir}/charts/echo`, flag, argument]);
  const expected = parseJson(Buffer.from(/values: (.*)/.exec(stdout)[1], 'base64').toString());
  expect(toJson(applySetFlag(new Map(), argument, flag))).toEqual(expected);
});

test('it changes one item of a list, sets null, and leaves its input alone', () => {
  const values = fromJson({ list: [{ a: 1, b: 2 }, 3], c: 4 });
  expect(toJson(applySetFlag(values, 'list[0].a=5,c=null', '--set'))).toEqual({ list: [{ a: 5, b: 2 }, 3], c: null });
  expect(toJson(values)).toEqual({ list: [{ a: 1, b: 2 }, 3], c: 4 });
});

test.each([
  ['password=abc,hunter2', /expects KEY=VALUE at character 14 of its argument$/],
  ['a={1,2', /expects KEY=VALUE/],
  ['a..b=1', /cannot read the key/],
  ['a[999999999]=1', /index above/],
])('%s is refused', (argument, message) => {
  expect(() => applySetFlag(new Map(), argument, '--set')).toThrow(message);
});
