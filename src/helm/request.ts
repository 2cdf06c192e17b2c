import type { Capabilities, Release, ServerAnswers } from '../model/chart.js';
import { memo } from '../model/memo.js';
import { setArguments } from '../model/set-integers.js';
import type { ValueMap } from '../model/value.js';
import { writeYaml } from '../model/yaml/write.js';
import type { Pinning } from './pinned/constants.js';

/** What is changed in a copy of the chart, for lack of a flag. */
export interface Alterations {
  /** Constants stand in for randomness and the clock. Such a render must never be deployed. */
  pinning?: Pinning;
  /** `keys` and `values` give a map's entries in order. */
  sortsKeys?: boolean;
  /** `.Release.Revision`, which is otherwise 1. */
  revision?: number;
  /** Every random or clock function fails, so a render that succeeds has called none. */
  guarded?: boolean;
  /** With `guarded` and a cluster: such a function runs as usual, and tells the gateway. A render in which one ran is not cached. */
  watched?: boolean;
  /** Only this file of the chart need print its objects, and no schema checks the values. */
  onlyFile?: string;
  /** With `pinning` or `guarded`: the copy gives these in place of a server, and fails if the chart asks for more. */
  serverAnswers?: ServerAnswers;
  /** Helm does not check the `kubeVersion` of Chart.yaml. */
  anyKubeVersion?: boolean;
}

export const isAltered = ({ pinning, sortsKeys, revision, guarded, onlyFile, anyKubeVersion }: Alterations) =>
  Boolean(pinning || sortsKeys || revision || guarded || onlyFile || anyKubeVersion);

export interface ChartRequest extends Alterations {
  release: Release;
  values: ValueMap;
  capabilities: Capabilities;
  includeCrds: boolean;
  isUpgrade?: boolean;
  /** Lets the chart's `lookup` ask the cluster of this kubeconfig. Without it, no cluster is contacted. */
  lookupKubeconfig?: string;
}

/** The flags of `helm template` that decide its output. Helm's defaults for them depend on the machine. */
export function flagsOf({ release, values, capabilities, includeCrds, isUpgrade }: ChartRequest): string[] {
  return [
    `--namespace=${release.namespace}`,
    `--kube-version=${capabilities.kubeVersion}`,
    ...capabilities.apiVersions.map((version) => `--api-versions=${version}`),
    ...setArguments(values).map((argument) => `--set=${argument}`),
    ...(includeCrds ? ['--include-crds'] : []),
    ...(isUpgrade ? ['--is-upgrade'] : []),
  ];
}

const valuesTexts = new WeakMap<ValueMap, string>();

/** The values as Helm gets them. */
export const valuesText = (values: ValueMap) => memo(valuesTexts, values, () => writeYaml(values));

/** All that decides a render, besides Helm, the chart's content and the cluster. */
export function inputsOf(request: ChartRequest): unknown[] {
  const { release, values, pinning, sortsKeys, revision, guarded, onlyFile } = request;
  return [release.name, flagsOf(request), valuesText(values), { pinning, sortsKeys, revision, guarded, onlyFile }];
}
