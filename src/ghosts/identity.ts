import { join } from 'node:path'
import type { ErrorData } from '../protocol/errors.js'
import type { News } from '../protocol/ghosts/feed-api.js'
import type { GhostSettings } from '../protocol/ghosts/settings.js'
import type { Tenant } from '../sandboxes/factory.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import type { Feed } from '../store/feed.js'
import { type Terms, termsOf } from './terms.js'

/** All that is stored of a ghost, besides its folder and its sessions. */
export interface GhostRecord {
  /** It outlasts a change of name, and is never given to another. */
  id: string
  name: string
  /** The rights of whoever spawned it. */
  tenant: Tenant
  /** As ghost.yaml had them when it was last read. */
  settings: GhostSettings
  sessionId: string | null
  isKilled: boolean
  /** The one that its last turn had. */
  model: string | null
  problem: ErrorData | null
  /** Whether clients were last told that it is awake. After a restart it is not. */
  isShownAwake?: boolean
  createdAt: string
  activeAt: string
}

/** Who a ghost is: its record, written through to the database, and what follows from that. */
export class Identity {
  readonly id: string
  readonly name: string
  readonly folder: string
  readonly vaultFolder: string

  constructor(
    private readonly home: { folder: string; db: Database; feed: Feed; config(): Config },
    public record: Readonly<GhostRecord>,
    /** Something that clients see of the ghost may have changed. */
    readonly onChange: () => void,
  ) {
    this.id = record.id
    this.name = record.name
    this.folder = join(home.folder, 'ghosts', record.name)
    this.vaultFolder = join(this.folder, 'vault')
  }

  get project(): string {
    return this.record.tenant.project
  }

  get terms(): Terms {
    return termsOf(this.record.settings, this.record.tenant, this.home.config())
  }

  update(change: Partial<GhostRecord>): void {
    const record = { ...this.record, ...change }
    this.home.db.run('UPDATE ghosts SET json = ? WHERE id = ?', JSON.stringify(record), this.id)
    this.record = record
    this.onChange()
  }

  publish(news: News): void {
    this.home.feed.publish({ project: this.project, ghostIds: [this.id] }, news)
    this.onChange()
  }
}
