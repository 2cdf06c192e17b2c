import type { JsonObject } from './json.js';

/** A chart on disk with all its dependencies in place, ready for `helm template`. */
export interface Chart {
  /** A folder or a `.tgz`. */
  path: string;
  name: string;
  version: string;
}

/** What a chart's templates mention that can make its output depend on more than its inputs. */
export interface ChartFeatures {
  random: boolean;
  clock: boolean;
  lookup: boolean;
  /** It runs text as a template, which may call any function. */
  tpl: boolean;
  /** It reads `.Release.Revision`. */
  revision: boolean;
  /** It reads `.Capabilities.KubeVersion`. */
  kubeVersion: boolean;
  /** It uses that as a whole, and not only its fields. */
  wholeKubeVersion: boolean;
  /** The built-in API versions that it tests for, and `*` if it may test for any. Without a cluster, Helm affirms them all. */
  testedApis: string[];
}

/** One use of a chart. */
export interface Release {
  name: string;
  namespace: string;
  chart: Chart;
}

/** What templates and charts are told about the cluster. */
export interface Capabilities {
  /** Without a leading `v`. */
  kubeVersion: string;
  /** Both `group/version` and `group/version/Kind`, sorted. */
  apiVersions: readonly string[];
}

export interface Lookups<T> {
  result: T;
  /** The API paths that the chart looked up, found or not. */
  reads: string[];
  /** The objects that the cluster has there. The redactor knows the values of the Secrets among them. */
  found: JsonObject[];
  /** If the chart was shown no object and was refused nothing: the arguments of each `lookup` that it made. */
  absent?: string[][];
  /** A digest of all that the chart was told. */
  answers: string;
  /** The chart looked up `GENERATED_API`. */
  hasGenerated: boolean;
  /** Helm asked which kinds there are, and was told only of the likely ones. That may be why it failed. */
  hasLeftOutKinds: boolean;
}

/** What a server would tell a chart. */
export interface ServerAnswers {
  apiVersions: readonly string[];
  /** The arguments with which `lookup` finds nothing. */
  absent: readonly string[][];
}

/** A copy of a chart looks this up to say that a random or clock function has run. */
export const GENERATED_API = { apiVersion: 'generated.nyl/v1', kind: 'Value' };

/** A cluster as one render of a chart sees it. */
export interface ChartLookup {
  /**
   * Runs Helm once, with a kubeconfig through which its `lookup` can read the cluster. Helm reads the list of all kinds
   * again for each object that the chart prints, so it is quicker if that list has only the `likelyKinds`.
   */
  serve<T>(render: (kubeconfig: string) => Promise<T>, likelyKinds?: readonly string[]): Promise<Lookups<T>>;
  /** Makes the reads of an earlier render again. The result stands for that render's kubeconfig. */
  repeat(reads: readonly string[]): Promise<Lookups<string>>;
}
