"""What every table of the configuration shares: a misspelt key is an error."""

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass
