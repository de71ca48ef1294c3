import { type Parcel, type Roster, type WorkerStatus, workerOf } from '../protocol/cluster-api.js'
import type { Database } from '../store/database.js'
import { idPrefix } from '../store/ids.js'

const AT_ONCE = 100

/** The worker that keeps a recipient's mark. The owner's is where the mail was sent. */
export const keeperOf = (recipientId: string, mailId: string): string =>
  workerOf(recipientId === 'owner' ? mailId : recipientId)

/**
 * Mail between the workers of a cluster. Each worker that has a party to a mail has a copy of it. A change to one is
 * owed to the others until a gateway has carried it there, which it may do more than once.
 */
export class Courier {
  #elsewhere: Roster['ghosts'] = {}

  constructor(private readonly db: Database) {}

  /** The ghosts of a worker that is down can still be written to. */
  learn(ghosts: Roster['ghosts']): void {
    this.#elsewhere = { ...this.#elsewhere, ...ghosts, [idPrefix()]: [] }
  }

  addresses(project: string): WorkerStatus['ghosts'] {
    return Object.values(this.#elsewhere).flatMap((all) => all.filter((one) => one.project === project))
  }

  /** Call it within the transaction that changes the mail. */
  owe(mailId: string): void {
    if (!idPrefix()) return
    const keepers = this.#recipientsOf(mailId).map(({ id }) => keeperOf(id, mailId))
    for (const worker of new Set([workerOf(mailId), ...keepers]))
      if (worker !== idPrefix()) this.db.run('REPLACE INTO mail_owed (mail_id, worker) VALUES (?, ?)', mailId, worker)
  }

  /** The oldest for each worker, so that one which is down holds no other up. */
  outbox(): WorkerStatus['outbox'] {
    const owed = 'SELECT *, row_number() OVER (PARTITION BY worker ORDER BY seq) AS place FROM mail_owed'
    const sql = `SELECT owed.seq, worker, project, sender, json FROM (${owed}) AS owed JOIN mail ON id = mail_id WHERE place <= ?`
    type Row = { seq: number; worker: string; project: string; sender: string; json: string }
    return this.db.all<Row>(sql, AT_ONCE).map(({ seq, worker, project, sender, json }) => {
      const mail = JSON.parse(json)
      return { seq, to: worker, parcel: { mail, project, senderId: sender, recipients: this.#recipientsOf(mail.id) } }
    })
  }

  settle(seq: number): void {
    this.db.run('DELETE FROM mail_owed WHERE seq = ?', seq)
  }

  #recipientsOf(mailId: string): Parcel['recipients'] {
    const sql = 'SELECT recipient AS id, name, unread FROM inboxes WHERE mail_id = ? ORDER BY rowid'
    return this.db
      .all<{ id: string; name: string; unread: number }>(sql, mailId)
      .map(({ unread, ...one }) => ({ ...one, isUnread: unread > 0 }))
  }
}
