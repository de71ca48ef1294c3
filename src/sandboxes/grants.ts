import type { Broker } from '../broker/broker.js'
import { type Grant, NO_GRANT } from '../broker/egress/grant.js'
import { HutchError } from '../protocol/errors.js'
import { formatPattern } from '../protocol/hosts.js'
import { MAX_RULES, MAX_SECRETS, secretValueSchema } from '../protocol/network-api.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import type { Job } from '../templates/image-cache.js'
import type { GrantChange, Tenant } from './factory.js'
import type { Sandbox } from './sandbox.js'

/** Gives a sandbox what a request asked for. The request has been checked, and its credentials read. */
export type Granting = (sandbox: Sandbox, job: Job) => Promise<void>

/** Turns requests into what sandboxes may reach. A request changes only what it names. */
export class Grants {
  constructor(private readonly broker: Broker) {}

  /** The owner's own sandboxes have the rules of config.yaml, unless they are given others. */
  forNew(request: GrantChange, tenant: Tenant): Promise<Granting> {
    const usual = this.broker.config().network
    const takesUsual = tenant.project === LOCAL_PROJECT && !request.network?.allow && usual.allow.length > 0
    return this.forChange(takesUsual ? { ...request, network: { ...request.network, ...usual } } : request, tenant)
  }

  /** A fork starts with its parent's grant. From then on, each has its own. */
  async forCopyOf(parent: Sandbox, request: GrantChange, tenant: Tenant): Promise<Granting> {
    const change = await this.forChange(request, tenant)
    return (copy, job) => {
      inherit(copy, parent)
      return change(copy, job)
    }
  }

  async forChange(request: GrantChange, tenant: Tenant): Promise<Granting> {
    if (!request.network && !request.secrets) return async () => {}
    const values = await this.#readValues(request, tenant)
    return async (sandbox, { signal, onProgress }) => {
      const { egress, stored, record } = sandbox
      const grant = changed(record.grant ?? NO_GRANT, request, tenant)
      stored.update({ grant })
      for (const name of Object.keys(request.secrets ?? {})) egress.secrets.values.delete(name)
      for (const [name, value] of values) egress.secrets.values.set(name, value)
      const secrets = Object.entries(grant.secrets).map(([name, { hosts }]) => `${name}=${hosts}`)
      const target = grant.allow.join(' ') || 'nothing'
      sandbox.audit({
        kind: 'grant',
        target,
        verdict: 'allowed',
        rule: 'owner',
        detail: { secrets: secrets.join(' ') },
      })

      const notify = (text: string): void => onProgress({ level: 'notice', text })
      for (const address of await sandbox.reconfigure(signal)) {
        notify(`The sandbox cannot listen on ${formatPattern(address)}, so only its proxy leads there.`)
      }
      for (const rule of [...(request.network?.allow ?? []), ...(request.network?.add ?? [])]) {
        if (/^(localhost|127\.0\.0\.1|\[::1\]):\*$/.test(rule))
          notify(`In the sandbox, ${rule} is its own. Name each port that should lead here.`)
      }
      for (const name of await egress.strandedSecrets()) {
        notify(`No rule allows a host of the secret ${name}, so it is of no use until one does.`)
      }
    }
  }

  async #readValues({ secrets = {}, variables = {} }: GrantChange, { project }: Tenant): Promise<Map<string, string>> {
    const values = new Map<string, string>()
    for (const [name, secret] of Object.entries(secrets)) {
      if (secret?.credential && project !== LOCAL_PROJECT) {
        throw new HutchError('permission_denied', "Only the daemon's owner may use its credentials.", 'Give the value.')
      }
      const value = secret?.credential
        ? await this.broker.credentials.read(secret.credential, variables)
        : secret?.value
      const [problem] = secret?.header ? [] : (secretValueSchema.optional().safeParse(value).error?.issues ?? [])
      if (problem) throw new HutchError('invalid_argument', `The secret ${name} ${problem.message}.`, 'Store another.')
      if (value) values.set(name, value)
    }
    return values
  }
}

export function inherit(copy: Sandbox, parent: Sandbox): void {
  copy.stored.update({ grant: parent.record.grant })
  for (const [name, value] of parent.egress.secrets.values) copy.egress.secrets.values.set(name, value)
}

function changed(before: Grant, { network = {}, secrets = {}, fence }: GrantChange, tenant: Tenant): Grant {
  const bindings = new Map(Object.entries(before.secrets))
  for (const [name, secret] of Object.entries(secrets)) {
    if (secret) bindings.set(name, { hosts: secret.hosts, credential: secret.credential, header: secret.header })
    else bindings.delete(name)
  }
  const { add = [], remove = [] } = network
  const kept = network.allow ? { ...NO_GRANT, allow: network.allow, fence } : before
  const known = [...kept.allow, ...kept.approved.map(formatPattern)]
  const unknown = remove.find((rule) => !known.includes(rule))
  if (unknown)
    throw new HutchError('not_found', `There is no rule ${unknown}.`, `The rules are: ${known.join(' ') || 'none'}.`)
  const allow = [...new Set([...kept.allow, ...add])].filter((rule) => !remove.includes(rule))
  if (allow.length > MAX_RULES || bindings.size > MAX_SECRETS) {
    const message = `A sandbox has ${MAX_RULES} rules and ${MAX_SECRETS} secrets at most.`
    throw new HutchError('limit_exceeded', message, 'Give it fewer.')
  }
  return {
    allow,
    approved: kept.approved.filter((approval) => !remove.includes(formatPattern(approval))),
    secrets: Object.fromEntries(bindings),
    fence: kept.fence,
    publicOnly: kept.publicOnly || (!tenant.reachesPrivateHosts && Boolean(network.allow || network.add)),
  }
}
