import { NylError } from '../model/errors.js';
import { objectsAt, stringAt, stringifyJson, tryParseJson, valueAt } from '../model/json.js';
import type { Session } from '../model/session.js';
import { MAX_RUN_MS, requireProgram } from '../system/programs.js';
import type { ClusterAccess } from './kubeconfig.js';

// A credential that is about to expire could do so on its way to the server.
const EXPIRY_MARGIN_MS = 10_000;

function clusterInfo({ written }: ClusterAccess, ca: string | undefined) {
  const { server, 'tls-server-name': tlsServerName, 'proxy-url': proxyUrl } = written.cluster;
  const extensions = objectsAt(written.cluster, 'extensions');
  return {
    server,
    'tls-server-name': tlsServerName,
    'proxy-url': proxyUrl,
    'insecure-skip-tls-verify': written.cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

function parseCredential(output: string, command: string) {
  const status = valueAt(tryParseJson(output), 'status');
  const token = stringAt(status, 'token');
  const cert = stringAt(status, 'clientCertificateData');
  const key = stringAt(status, 'clientKeyData');
  if (!token && !(cert && key)) {
    throw new NylError(`the credential plugin ${command} printed no token and no client certificate`, {
      hint: 'it must print an ExecCredential as JSON, and nothing else',
    });
  }
  const expiry = Date.parse(stringAt(status, 'expirationTimestamp') ?? '');
  const margin = Math.min(EXPIRY_MARGIN_MS, (expiry - Date.now()) / 2);
  return { token, cert, key, expiresAt: Number.isNaN(expiry) ? undefined : expiry - margin };
}

/** Runs the user's `exec` plugin as kubectl does. It may talk to the user, and on a terminal read an answer. */
export async function runCredentialPlugin(session: Session, access: ClusterAccess, ca: string | undefined) {
  const { exec } = access.written.user;
  const command = stringAt(exec, 'command') ?? '';
  const program = requireProgram(
    command,
    stringAt(exec, 'installHint') ?? `install it: the kubeconfig's user "${access.user.name}" logs in with it`,
  );
  const interactive = process.stdin.isTTY === true && stringAt(exec, 'interactiveMode') !== 'Never';
  if (!interactive && stringAt(exec, 'interactiveMode') === 'Always') {
    throw new NylError(`the credential plugin ${command} needs a terminal`, {
      hint: 'run nyl on one, or use a context whose user logs in without questions',
    });
  }
  const info = {
    apiVersion: stringAt(exec, 'apiVersion'),
    kind: 'ExecCredential',
    spec: { interactive, cluster: valueAt(exec, 'provideClusterInfo') ? clusterInfo(access, ca) : undefined },
  };
  const args = valueAt(exec, 'args');
  const env = Object.fromEntries(objectsAt(exec, 'env').map(({ name, value }) => [name, String(value ?? '')]));

  const { execa } = await import('../system/execa.js');
  // Not its arguments: they can hold a client secret.
  session.reporter.debug(`run the credential plugin ${program}`);
  const result = await execa(program, Array.isArray(args) ? args.map(String) : [], {
    env: { ...env, KUBERNETES_EXEC_INFO: stringifyJson(info) },
    stdin: interactive ? 'inherit' : 'ignore',
    // It may print an address to open, and then wait for the login.
    stderr: process.stderr.isTTY ? 'inherit' : ['pipe', 'inherit'],
    timeout: MAX_RUN_MS,
    reject: false,
  });
  if (result.failed) {
    throw new NylError(`the credential plugin ${command} failed\n${result.stderr ?? ''}`, {
      hint: `log in again; \`kubectl --context ${access.context} version\` runs the same plugin`,
    });
  }
  return parseCredential(result.stdout, command);
}
