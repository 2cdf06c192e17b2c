import { onTestFinished } from 'vitest';
import { connect } from '../../src/kube/connect.js';
import { createSession } from '../../src/system/session.js';

/** A connection that lasts until the test ends. */
export async function open({ kubeconfig }, { session = createSession(), ...settings } = {}) {
  const cluster = await connect(session, { kubeconfig, ...settings });
  onTestFinished(() => cluster.close());
  return cluster;
}

export const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'default', name, ...metadata },
  data,
});
