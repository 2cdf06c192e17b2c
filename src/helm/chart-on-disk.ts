import { statSync } from 'node:fs';
import { type ListedFile, listChartFiles } from '../system/chart-files.js';

const TYPICAL_COMPRESSION = 8;

/** The files in a chart's folder, or the one file at `root`. Each is at `root + path`. */
export function filesAt(root: string): ListedFile[] {
  const stats = statSync(root);
  if (!stats.isDirectory()) return [{ path: '', stats }];
  return listChartFiles(root).map(({ path, stats }) => ({ path: `/${path}`, stats }));
}

/** Roughly the bytes that Helm has to read. A chart that cannot be listed weighs nothing: Helm will say why. */
export function chartWeight(chart: string): number {
  try {
    const size = ({ path, stats }: ListedFile) => stats.size * (/^$|\.tgz$/.test(path) ? TYPICAL_COMPRESSION : 1);
    return filesAt(chart).reduce((sum, file) => sum + size(file), 0);
  } catch {
    return 0;
  }
}
