import type { Agent, AgentOptions } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { NylError } from '../model/errors.js';

/** The host of a URL as sockets want it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'http:' ? 80 : 443));
}

function inSubnet(host: string, subnet: string): boolean {
  const [network = '', bits] = subnet.split('/');
  const version = isIP(host);
  if (!version || isIP(network) !== version || !(Number(bits) <= (version === 4 ? 32 : 128))) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}

function isExempt(server: URL, rule: string): boolean {
  const host = hostOf(server);
  if (rule === '*' || rule === host) return true;
  if (rule.includes('/')) return inSubnet(host, rule);
  const name = rule.replace(new RegExp(`:${portOf(server)}$`), '').replace(/^\*\./, '.');
  return name === server.hostname || host.endsWith(name.startsWith('.') ? name : `.${name}`);
}

export function isLoopback(server: URL): boolean {
  return ['localhost', '127.0.0.0/8', '::1'].some((rule) => isExempt(server, rule));
}

/** The proxy that kubectl would use. Its `NO_PROXY` takes subnets, and loopback is always direct. */
export function proxyFromEnvironment(server: URL, env = process.env): string | undefined {
  const variable = (name: string) => env[name.toUpperCase()] || env[name];
  const rules = (variable('no_proxy') ?? '').toLowerCase().split(/[\s,]+/);
  if (isLoopback(server) || rules.some((rule) => rule && isExempt(server, rule))) return undefined;
  const proxy = variable(server.protocol === 'http:' ? 'http_proxy' : 'https_proxy');
  return proxy && !proxy.includes('://') ? `http://${proxy}` : proxy;
}

export function parseProxy(text: string): URL {
  if (/^(https?|socks5h?):\/\//.test(text) && URL.canParse(text)) return new URL(text);
  throw new NylError('the address of the proxy to the cluster is not an http, https or socks5 URL', {
    hint: 'check proxy-url in the kubeconfig, and HTTPS_PROXY',
  });
}

export async function proxyAgent(proxy: URL, server: URL, options: AgentOptions): Promise<Agent> {
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // kubectl leaves names for the proxy to resolve.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), options);
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  return new (server.protocol === 'http:' ? HttpProxyAgent : HttpsProxyAgent)({ ...options, proxy });
}
