// What stands in a view's place: an error, a wait, or nothing yet.
import { CircleAlert, LoaderCircle, type LucideIcon } from 'lucide-react'
import { type ReactNode, useRef } from 'react'
import type { ErrorData } from '../../protocol/errors.js'
import { visible } from '../../protocol/plain-text.js'
import type { Reading } from '../api/queries.js'
import { Button } from './button.js'

export function Problem({
  error,
  children,
}: {
  error: Omit<ErrorData, 'code'> | null | undefined
  children?: ReactNode
}): ReactNode {
  if (!error) return null
  return (
    <div className="problem" role="alert">
      <CircleAlert />
      <div className="grow">
        <strong>{visible(error.message)}</strong>
        <p>{visible(error.hint)}</p>
      </div>
      {children}
    </div>
  )
}

export const Waiting = ({ children = 'Loading' }: { children?: ReactNode }): ReactNode => (
  <p className="waiting" role="status">
    <LoaderCircle className="spin" /> {children}
  </p>
)

export const Empty = ({
  icon: Icon,
  title,
  action,
  children,
}: {
  icon: LucideIcon
  title: string
  action?: ReactNode
  children?: ReactNode
}): ReactNode => (
  <div className="empty">
    <Icon />
    <h2>{title}</h2>
    <p>{children}</p>
    {action}
  </div>
)

/** While the daemon is away, what was last read stays, under the banner that says so. */
export function Loaded<Data>({
  from,
  waiting,
  children,
}: {
  from: Reading<Data>
  waiting?: string
  children(data: Data): ReactNode
}): ReactNode {
  const { data, isFetching, refetch } = from
  // A further try clears the error for as long as it takes.
  const last = useRef(from.error)
  if (!isFetching || from.errorUpdateCount === 0) last.current = from.error
  const error = last.current
  if (data !== undefined && (!error || error.code === 'daemon_unavailable')) return children(data)
  if (!error) return <Waiting>{waiting}</Waiting>
  return (
    <Problem error={error}>
      <Button isBusy={isFetching} onClick={() => refetch()}>
        Try again
      </Button>
    </Problem>
  )
}
