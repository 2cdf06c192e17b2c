import { expect, test } from 'vitest';
import { formatMarkdown, MAX_MARKDOWN_LENGTH } from '../../src/report/markdown.js';
import { formatText } from '../../src/report/text.js';

const change = (rest) => ({
  group: '',
  kind: 'ConfigMap',
  namespace: 'shop',
  name: 'a',
  action: 'update',
  cause: 'source',
  notes: [],
  ...rest,
});
const application = (name, changes) => ({ name, state: 'planned', changes, unchanged: 0, notes: [] });
const result = (applications, rest = {}) => ({
  deployment: 'shop',
  context: 'prod',
  dryRun: true,
  changed: true,
  errors: [],
  applications,
  ...rest,
});
const updating = (before, after) =>
  result([application('web', [change({ fields: [{ path: 'data.text', before, after }] })])]);

test('a long text shows only the lines around its change', () => {
  const text = (middle) => `${['1', '2', '3', '4', middle, '6', '7', '8'].join('\n')}\n`;
  expect(formatText(updating(text('old'), text('new')))).toContain(`    data.text:
@     line 3
      | 3
      | 4
-     | old
+     | new
      | 6
      | 7

`);
});

test('a change of type alone is visible', () => {
  expect(formatText(updating('1', 1))).toContain('-   data.text: "1"\n+   data.text: 1\n');
});

test('a value cannot steer the terminal, or pass for a command to the CI runner', () => {
  const text = formatText(updating('::error::a\nb\n', '::error::a\n\x1b[2J\rc\n'));
  expect(text).not.toMatch(/[^\P{Cc}\n]|^\s*::/mu);
  expect(text).toContain('\\u001b[2J\\u000dc');
});

test('in Markdown, names and values stay text', () => {
  const hostile = '```\n</details> @team [x](y) ````';
  const plan = result(
    [application('web', [change({ name: hostile, action: 'create', manifest: { data: hostile } })])],
    { context: hostile, errors: [hostile] },
  );
  const outsideCode = formatMarkdown(plan)
    .replace(/^(`{3,})\w+\n.*?\n\1$/gms, '')
    .replace(/(`+).*?\1(?!`)/g, '');
  expect(outsideCode).not.toMatch(/[@<[`]/);
});

test('Markdown gives up manifests, then fields, then sections, to fit in a comment', () => {
  const big = 'x'.repeat(MAX_MARKDOWN_LENGTH);
  const field = (after) => change({ fields: [{ path: 'data.text', after }] });
  const many = Array.from({ length: 5000 }, (_, index) => change({ name: `object-${index}` }));
  const [first, second, third] = [
    [change({ action: 'create', manifest: { big } }), field('small')],
    [field(big)],
    many,
  ].map((changes) =>
    formatMarkdown(
      result([application('web', changes), application('db', [change({ name: 'last', action: 'delete' })])]),
    ),
  );
  for (const text of [first, second, third]) {
    expect(text.length).toBeLessThanOrEqual(MAX_MARKDOWN_LENGTH);
    expect(text).toMatch(/- delete ConfigMap shop\/last.*Shortened/s);
  }
  expect([first.includes('small'), second.includes('~ update'), third.includes('5000 to update')]).toEqual([
    true,
    true,
    true,
  ]);
});

test('a plan shows only the start of a very long new object', () => {
  const manifest = { data: Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`k${index}`, index])) };
  const text = formatText(result([application('web', [change({ action: 'create', manifest })])]));
  expect(text).toContain('+     k198: 198\n#   and 801 more lines, which -o json shows\n');
});
