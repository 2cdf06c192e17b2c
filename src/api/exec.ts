import type { ClusterFlags } from '../kube/route.js';
import { NylError } from '../model/errors.js';
import { type Options, withProject } from './with-project.js';

export interface ExecOptions extends Options, ClusterFlags {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
}

/**
 * Runs a command with `KUBECONFIG` set for the deployment's cluster, through its tunnel, and returns its exit code.
 * The command gets this process's streams and signals. Nothing is rendered, so no keys are needed.
 */
export function exec(options: ExecOptions): Promise<number> {
  return withProject(options, async (project) => {
    if (options.command.length === 0) {
      throw new NylError('no command was given', { hint: 'put it after "--", as in `nyl exec -- kubectl get pods`' });
    }
    const [{ runWithCluster }, { clusterSettings }] = await Promise.all([
      import('../kube/child.js'),
      import('../kube/route.js'),
    ]);
    return runWithCluster(project.session, clusterSettings(project.deployment().cluster, options), options.command);
  });
}
