import { join } from 'node:path'
import { AuditLog } from '../store/audit.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import { Credentials } from './credentials/credentials.js'
import { Authority } from './egress/authority.js'
import type { HostPackages } from './egress/presets.js'
import { Logins } from './mcp/logins.js'
import { Outbound } from './outbound/outbound.js'

/** What every sandbox's egress, model requests and MCP calls share. */
export interface Broker {
  config(): Config
  audit: AuditLog
  outbound: Outbound
  credentials: Credentials
  logins: Logins
  authority: Authority
  packages: HostPackages
  /** The TCP ports that the daemon listens on. No guest reaches them. */
  ownPorts: Set<number>
}

export function createBroker(home: string, db: Database, config: () => Config, packages: HostPackages): Broker {
  const outbound = new Outbound(packages.env)
  const credentials = new Credentials(home, db, config, outbound.fetch)
  return {
    ...{ config, outbound, credentials, packages },
    audit: new AuditLog(db),
    logins: new Logins(credentials, outbound.fetch),
    authority: new Authority(join(home, 'authority.pem')),
    ownPorts: new Set(),
  }
}
