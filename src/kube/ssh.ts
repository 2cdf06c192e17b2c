import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SshSpec } from '../generated/deployment.js';
import { NylError } from '../model/errors.js';
import type { Session } from '../model/session.js';
import { portOf } from '../system/network.js';
import { MAX_RUN_MS, requireProgram, runProgram } from '../system/programs.js';

const LOGIN_MS = 60_000;
const POLL_MS = 15;
const KEPT_LINES = 5;

// ssh pastes both into the shell text of a user's ProxyCommand, so these allow nothing that a shell reads.
const NAME = /^\w[\w.@:+-]*$|^::[\da-f:]*$/i;

/**
 * Becomes the program in its arguments. That program outlives a Ctrl-C, so that a Lease can still be released through
 * it, and is stopped when standard input closes, which happens however nyl ends.
 */
const SUPERVISOR = `trap '' INT; exec 3<&0; (read _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-`;

export interface Tunnel {
  /** On 127.0.0.1. */
  port: number;
  isOpen(): boolean;
  /** What ssh has said about connections that failed, if anything. */
  fault(): NylError | undefined;
  close(): Promise<void>;
}

function checked(field: string, name: string | undefined): string {
  if (name !== undefined && NAME.test(name)) return name;
  throw new NylError(`spec.cluster.ssh.${field} is ${name === undefined ? 'missing' : `no valid name: "${name}"`}`, {
    hint: 'use letters, digits, "." and "-"; anything more belongs in a Host entry of ~/.ssh/config',
  });
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  const outcome = once(socket, 'connect').then(
    () => true,
    () => false,
  );
  return outcome.finally(() => socket.destroy());
}

const lastLines = (text: string) => [...new Set(text.trim().split(/\r?\n/))].slice(-KEPT_LINES).join('\n');
const asOptions = (...options: string[]) => options.flatMap((option) => ['-o', option]);

/** A host, reached with the system's `ssh`, so that the user's config, agent and known hosts apply. */
export class SshHost {
  readonly name: string;
  readonly #program = requireProgram('ssh', 'install the OpenSSH client: spec.cluster.ssh needs it');
  readonly #login: string[];
  // Only a person at a terminal can answer a prompt.
  readonly #interactive = process.stdin.isTTY === true;
  readonly #loginMs = this.#interactive ? MAX_RUN_MS : LOGIN_MS;

  constructor(
    private readonly session: Session,
    private readonly spec: SshSpec,
    private readonly signal?: AbortSignal,
  ) {
    const { host, user, port, identityFile } = spec;
    this.name = checked('host', host);
    this.#login = [
      ...(user === undefined ? [] : ['-l', checked('user', user)]),
      ...(port === undefined ? [] : ['-p', String(port)]),
      ...(identityFile === undefined ? [] : ['-i', identityFile]),
      ...asOptions('RemoteCommand=none', 'LogLevel=INFO', ...(this.#interactive ? [] : ['BatchMode=yes'])),
      ...['-T', '--', this.name],
    ];
  }

  /** A relative path starts in the home folder. The path travels as input, so the remote shell never sees it. */
  async readFile(path: string): Promise<string> {
    const command = `sh -c 'IFS= read -r path && exec ${this.spec.sudo ? 'sudo -n ' : ''}cat -- "$path"'`;
    const args = [...asOptions('ClearAllForwardings=yes'), ...this.#login, command];
    const options = { input: `${path.replace(/^~\//, '')}\n`, timeoutMs: this.#loginMs, signal: this.signal };
    const { exitCode, stdout, stderr } = await runProgram(this.session, this.#program, args, options);
    if (exitCode === 0) return stdout;
    if (exitCode === 255) throw this.#loginFailure(stderr);
    throw new NylError(`cannot read ${path} on ${this.name}\n${lastLines(stderr)}`, {
      hint: this.spec.sudo
        ? 'check the path, and that sudo lets this user run cat without a password'
        : 'check the path; if only root may read it, set spec.cluster.ssh.sudo',
    });
  }

  /** Forwards a loopback port to `target`, whose name is resolved on the host. */
  async openTunnel(target: URL): Promise<Tunnel> {
    const [{ execa }, port] = await Promise.all([import('../system/execa.js'), freePort()]);
    const args = [
      // A shared connection would keep the forwarding after nyl has ended.
      ...asOptions('ControlPath=none', 'ClearAllForwardings=no', 'ServerAliveInterval=15'),
      ...['-N', '-L', `127.0.0.1:${port}:${target.hostname}:${portOf(target)}`, ...this.#login],
    ];
    this.session.reporter.debug(`run ${this.#program} ${args.join(' ')}`);
    // The supervisor stops it. execa's own cleanup would do so on the first signal.
    const options = { stdout: 'ignore', buffer: false, cleanup: false, reject: false } as const;
    const ssh = execa('/bin/sh', ['-c', SUPERVISOR, 'sh', this.#program, ...args], options);
    let said = '';
    let isOpen = true;
    ssh.stderr.on('data', (chunk) => {
      said = lastLines(`${said}\n${chunk}`);
    });
    const ended = ssh.then(() => {
      isOpen = false;
    });
    const close = async () => {
      ssh.stdin.end();
      // A ProxyCommand can hold the pipe open for longer than ssh lives.
      ssh.stderr.destroy();
      await ended;
    };

    for (const deadline = Date.now() + this.#loginMs; !(await isListening(port)); await sleep(POLL_MS)) {
      if (isOpen && Date.now() < deadline && !this.signal?.aborted) continue;
      const reason = isOpen ? `${said}\nno answer in ${this.#loginMs / 1000} s` : said;
      await close();
      this.signal?.throwIfAborted();
      throw this.#loginFailure(reason);
    }
    const fault = () => {
      if (!isOpen)
        return new NylError(`the SSH tunnel through ${this.name} has closed\n${said}`, { hint: 'try again' });
      if (!said.includes('open failed')) return undefined;
      return new NylError(`${this.name} does not forward connections to ${target.host}\n${said}`, {
        hint: 'check that the cluster is reachable from that host, and AllowTcpForwarding and PermitOpen in its sshd',
      });
    };
    return { port, isOpen: () => isOpen, fault, close };
  }

  #loginFailure(stderr: string): NylError {
    return new NylError(`cannot log in to ${this.name} with ssh\n${lastLines(stderr)}`, {
      hint: /Host key verification failed/.test(stderr)
        ? 'check the key of that host, and put it in ~/.ssh/known_hosts'
        : `check spec.cluster.ssh, and that \`ssh ${this.name}\` works without a prompt`,
    });
  }
}
