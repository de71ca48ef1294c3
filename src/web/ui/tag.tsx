import type { ReactNode } from 'react'

export type Tone = 'plain' | 'good' | 'warn' | 'bad' | 'live'

const TONES: Record<string, Tone> = {
  ...{ working: 'live', running: 'good', idle: 'good', completed: 'good', ready: 'good', allowed: 'good' },
  ...{ waiting: 'warn', 'needs-login': 'warn', killed: 'bad', failed: 'bad', denied: 'bad', down: 'bad' },
}

export const Tag = ({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }): ReactNode => (
  <span className={`tag ${tone}`}>{children}</span>
)

/** The state of anything that has one. */
export const State = ({ of }: { of: string }): ReactNode => (
  <span className={`tag state ${TONES[of] ?? 'plain'}`}>{of.replace('-', ' ')}</span>
)

export const Count = ({ of, what }: { of: number; what: string }): ReactNode =>
  of > 0 && (
    <span className="count">
      {of > 99 ? '99+' : of}
      <span className="unseen"> {what}</span>
    </span>
  )
