// Helm has no flag for pinned randomness, sorted keys or a release's revision, so it gets an altered copy of the chart.
import { type ChartFile, packChart } from '../system/chart-archive.js';
import { withTemporaryFile } from '../system/files.js';
import { SCHEMA, withOneTemplate } from './one-template.js';
import { pinnedFunctions } from './pinned/functions.js';
import {
  GUARD_RULES,
  NEUTRAL_RULE,
  NO_SERVER_RULES,
  ORDER_RULES,
  PINNING_RULES,
  type Rule,
  rewriteAll,
  WATCH_RULES,
} from './pinned/rewrite.js';
import type { Alterations } from './request.js';
import { withFixedTestNames } from './test-names.js';
import { unpackedFiles } from './unpack.js';

const isTemplate = ({ path }: ChartFile) => /^(\/charts\/[^/]+)*\/templates\//.test(path);

function rewritten(files: readonly ChartFile[], rules: readonly Rule[]) {
  const templates = files.filter(isTemplate);
  // Latin-1 keeps every byte.
  const texts = templates.map(({ content }) => content.toString('latin1'));
  const { rewritten, sites } = rewriteAll(texts, rules);
  const altered = templates.map(({ path }, index) => ({
    path,
    content: Buffer.from(rewritten[index] ?? '', 'latin1'),
  }));
  return { files: [...files.filter((file) => !isTemplate(file)), ...altered], sites };
}

/** How many calls of random functions the templates of a chart have. */
export const countRandomCalls = (chart: string) => rewritten(unpackedFiles(chart), PINNING_RULES).sites;

function rulesFor({ pinning, sortsKeys, guarded, watched }: Alterations): Rule[] {
  if (pinning) return [...PINNING_RULES, ...(pinning.neutral ? [NEUTRAL_RULE] : [])];
  return [...(sortsKeys ? ORDER_RULES : []), ...(guarded ? (watched ? WATCH_RULES : GUARD_RULES) : [])];
}

function withFunctions(files: ChartFile[], alterations: Alterations): ChartFile[] {
  const { pinning = {}, serverAnswers } = alterations;
  const rules = [...rulesFor(alterations), ...(serverAnswers ? NO_SERVER_RULES : [])];
  if (rules.length === 0) return files;
  const functions = {
    path: '/templates/_nyl.tpl',
    content: Buffer.from(pinnedFunctions(rules, pinning, serverAnswers)),
  };
  return [...rewritten(files, rules).files, functions];
}

/** Adds a template that runs before all others, since Helm renders the deepest file first. */
export function withFirstTemplate(files: ChartFile[], code: string): ChartFile[] {
  const depth = files.reduce((deepest, { path }) => Math.max(deepest, path.split('/').length), 0);
  return [...files, { path: `/templates/${'nyl/'.repeat(depth)}first.yaml`, content: Buffer.from(code) }];
}

export const withoutSchemas = (files: readonly ChartFile[]) => files.filter(({ path }) => !SCHEMA.test(path));

/** Renames the field to one that Helm ignores, unless the chart would print the difference. */
function withAnyKubeVersion(files: ChartFile[]): ChartFile[] {
  if (files.some(({ content }) => content.includes('.Chart.KubeVersion'))) return files;
  const renamed = (content: Buffer) => Buffer.from(content.toString().replace(/^\ufeff?kubeVersion\b/m, 'unchecked'));
  return files.map(({ path, content }) => ({ path, content: path === '/Chart.yaml' ? renamed(content) : content }));
}

/** With `showsInstall`, `.Release` tells of an install whatever Helm's flags say. */
export function alteredFiles(originals: ChartFile[], alterations: Alterations, showsInstall = false): ChartFile[] {
  const { revision, guarded, onlyFile, anyKubeVersion } = alterations;
  const kept = onlyFile ? withOneTemplate(originals, onlyFile) : originals;
  const fixed = kept.map((file) => (guarded && isTemplate(file) ? withFixedTestNames(file) : file));
  const files = withFunctions(anyKubeVersion ? withAnyKubeVersion(fixed) : fixed, alterations);
  const release = {
    ...(revision && { Revision: revision }),
    ...(showsInstall && { IsInstall: true, IsUpgrade: false }),
  };
  // All templates share one `.Release`.
  const code = Object.entries(release).map(([key, value]) => `{{- $_ := set .Release "${key}" ${value} -}}`);
  return code.length > 0 ? withFirstTemplate(files, code.join('')) : files;
}

/** Calls `use` with the path of an archive of `files`. */
export function withChart<T>(files: readonly ChartFile[], use: (archive: string) => Promise<T>): Promise<T> {
  return withTemporaryFile('tgz', packChart(files), use);
}
