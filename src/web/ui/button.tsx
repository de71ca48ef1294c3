import { LoaderCircle, type LucideIcon } from 'lucide-react'
import type { ComponentProps, ReactNode } from 'react'

export interface Look {
  kind?: 'primary' | 'danger' | 'quiet' | undefined
  icon?: LucideIcon | undefined
  /** For one that shows only its icon. */
  label?: string | undefined
  disabled?: boolean | undefined
}

/** A busy one ignores clicks and keeps the focus, which a disabled one would drop. */
export function Button({
  kind,
  icon: Icon,
  label,
  isBusy,
  children,
  onClick,
  ...rest
}: Look & ComponentProps<'button'> & { isBusy?: boolean }): ReactNode {
  return (
    <button
      type="button"
      className={`button ${kind ?? ''} ${children ? '' : 'bare'}`}
      aria-label={label}
      title={label}
      aria-busy={isBusy || undefined}
      onClick={isBusy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {isBusy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  )
}
