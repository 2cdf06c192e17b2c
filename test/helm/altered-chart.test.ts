import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { create } from 'tar';
import { expect, test } from 'vitest';
import { withLaterChart } from '../../src/helm/altered-chart.js';
import { writeTree } from '../support/files.js';

const LATER = '(dateModify "5s" now)';
const UNTOUCHED = 'now: {{ "now }}" }} {{/* now */}} {{ $now }} {{ .Values.now }} {{ `now` }} now';

test('only calls of now are shifted, also in the subcharts of an archive, and the copy is removed', async () => {
  const dir = writeTree({
    'web/templates/a.yaml': `${UNTOUCHED} {{- now | date "2006" }} {{now.Unix}}`,
    'web/files/alert.tmpl': '{{ now }}',
    'web/charts/db/templates/b.yaml': `{{ eq '"' now "x" }} {{ date "2006" now }}`,
  });
  const charts = join(dir, 'web/charts');
  create({ file: join(charts, 'db.tgz'), cwd: charts, gzip: true, sync: true }, ['db']);
  rmSync(join(charts, 'db'), { recursive: true });
  create({ file: join(dir, 'web.tgz'), cwd: dir, gzip: true, sync: true }, ['web']);

  for (const name of ['web', 'web.tgz']) {
    const copy = await withLaterChart({ path: join(dir, name), name: 'web', version: '1' }, 5, async ({ path }) => {
      const files = ['templates/a.yaml', 'files/alert.tmpl', 'charts/db.tgz.d/templates/b.yaml'];
      expect(files.map((file) => readFileSync(join(path, file), 'utf8'))).toEqual([
        `${UNTOUCHED} {{- ${LATER} | date "2006" }} {{${LATER}.Unix}}`,
        '{{ now }}',
        `{{ eq '"' ${LATER} "x" }} {{ date "2006" ${LATER} }}`,
      ]);
      return path;
    });
    expect(existsSync(copy)).toBe(false);
  }
});
