// Gives another program the connection that nyl itself would use.
import { constants } from 'node:os';
import { delimiter } from 'node:path';
import { NylError } from '../model/errors.js';
import { stringifyJson } from '../model/json.js';
import type { Session } from '../model/session.js';
import { hostOf } from '../system/network.js';
import { requireProgram } from '../system/programs.js';
import { connectOver } from './connect.js';
import { Credentials } from './credentials.js';
import { type ClusterSettings, openRoute, type Route } from './route.js';
import { withTemporaryKubeconfig } from './temporary-kubeconfig.js';

const CREDENTIAL_VARIABLE = 'NYL_EXEC_CREDENTIAL';
const CREDENTIAL_API = 'client.authentication.k8s.io/v1beta1';

/** Undefined for an entry with a proxy's password, which has to stay in the user's own file. */
function clusterEntry({ access, endpoint: { server, ca, tlsServerName }, tunnel }: Route): object | undefined {
  const entry = {
    ...access.written.cluster,
    'certificate-authority': undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  };
  if (!tunnel) return access.cluster.proxyUrl?.includes('@') ? undefined : entry;
  return {
    ...entry,
    server: `${server.protocol}//127.0.0.1:${tunnel.port}${server.pathname.replace(/\/$/, '')}`,
    'tls-server-name': tlsServerName || hostOf(server),
    'proxy-url': undefined,
  };
}

/**
 * A token or a key reaches the program through its environment, from where a credential plugin prints it.
 * A user who logs in in another way has no entry here, and is found in the user's own file.
 */
async function userEntry(session: Session, route: Route): Promise<{ user?: object; env?: Record<string, string> }> {
  const { user, written, files } = route.access;
  if (user.exec || user.authProvider || user.username) return {};
  const impersonation = Object.fromEntries(Object.entries(written.user).filter(([key]) => /^as(-|$)/.test(key)));
  if (user.tokenFile && files.length > 0 && !user.certData && !user.certFile) {
    return { user: { ...impersonation, tokenFile: user.tokenFile } };
  }
  const { token, cert, key } = await new Credentials(session, route).get();
  if (!token && !cert) return { user: impersonation };
  const status = { token, clientCertificateData: cert, clientKeyData: key };
  const exec = {
    apiVersion: CREDENTIAL_API,
    command: 'printenv',
    args: [CREDENTIAL_VARIABLE],
    interactiveMode: 'Never',
  };
  return {
    user: { ...impersonation, exec },
    env: { [CREDENTIAL_VARIABLE]: stringifyJson({ apiVersion: CREDENTIAL_API, kind: 'ExecCredential', status }) },
  };
}

async function runInForeground(program: string, args: readonly string[], env: Record<string, string>): Promise<number> {
  const { execa } = await import('../system/execa.js');
  const child = execa(program, args, { env, stdio: 'inherit', reject: false });
  // A terminal sends Ctrl-C to the program itself, and many programs take a second one as "give up at once".
  const forward = (signal: NodeJS.Signals) => (signal === 'SIGINT' && process.stdin.isTTY) || child.kill(signal);
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
  for (const signal of signals) process.on(signal, forward);
  const { exitCode, signal, originalMessage } = await child;
  for (const signal of signals) process.off(signal, forward);
  if (signal) return 128 + constants.signals[signal];
  if (exitCode !== undefined) return exitCode;
  throw new NylError(`cannot run ${program}: ${originalMessage}`, { hint: 'check that it runs on this machine' });
}

/** Runs a command with `KUBECONFIG` set for the cluster, and returns its exit code. */
export async function runWithCluster(
  session: Session,
  settings: ClusterSettings,
  [name = '', ...args]: readonly string[],
): Promise<number> {
  const program = requireProgram(name, 'check its name, and that it is on PATH');
  const route = await openRoute(session, settings);
  try {
    // Only nyl can check the identity, or explain a tunnel that leads nowhere. Otherwise the program speaks first.
    if (settings.id !== undefined || route.tunnel) await (await connectOver(session, route, settings)).client.close();
    const { access } = route;
    const { user, env } = await userEntry(session, route);
    const cluster = clusterEntry(route);
    const context = { cluster: access.cluster.name, user: access.user.name, namespace: access.namespace };
    const ownFiles = user && cluster ? [] : access.files;
    return await withTemporaryKubeconfig(access.context, { context, cluster, user }, (path) =>
      runInForeground(program, args, { ...env, KUBECONFIG: [path, ...ownFiles].join(delimiter) }),
    );
  } finally {
    await route.tunnel?.close();
  }
}
