"""What the types of databases and wire formats can hold. Every format reads and writes types through this table."""

import functools
import re
from typing import NamedTuple

TEXT, UUID, BINARY, INTEGER, DECIMAL, FLOAT = "text", "uuid", "binary", "integer", "decimal", "float"
JSON, OTHER = "json", "other"
# The digits of a second that a time has where its type names none.
USUAL_FRACTION = 6
NUMERIC = (INTEGER, DECIMAL, FLOAT)
_LOGICAL = dict.fromkeys((TEXT, UUID, BINARY), "string") | {DECIMAL: "number", FLOAT: "number", JSON: "", OTHER: ""}


class Physical(NamedTuple):
    """Equal for all spellings of one type."""

    family: str
    # Bits of an integer or float, digits of a decimal or of a second's fraction, characters of a text.
    size: int | None = None
    scale: int | None = None
    unsigned: bool = False
    # For times: `with` a zone, `without` one, or nothing where that depends on the platform.
    zone: str = ""
    # For what is not understood further: the type's text, tidied.
    text: str = ""
    element: "Physical | None" = None

    @property
    def logical(self) -> str:
        return _LOGICAL.get(self.family, self.family)


_SPELLINGS = {
    Physical(
        TEXT
    ): "text,string,str,varchar,varchar2,nvarchar,nvarchar2,character varying,char varying,national character varying,"
    "char,character,"
    "nchar,bpchar,ntext,clob,nclob,longtext,mediumtext,tinytext,utf8,fixedstring",
    Physical(UUID): "uuid,uniqueidentifier,guid",
    Physical(BINARY): "bytes,bytea,binary,varbinary,blob,longblob,mediumblob,tinyblob,raw,fixed",
    Physical(INTEGER, 8): "tinyint,byteint,byte,int1,i8",
    Physical(INTEGER, 16): "smallint,short,int2,int16,i16,smallserial,serial2",
    Physical(INTEGER, 24): "mediumint",
    Physical(INTEGER, 32): "int,integer,int4,int32,i32,sint32,sfixed32,serial,serial4",
    Physical(INTEGER, 64): "bigint,long,int8,int64,i64,sint64,sfixed64,bigserial,serial8",
    Physical(INTEGER, 128): "hugeint,int128,i128",
    Physical(INTEGER, 8, unsigned=True): "utinyint,uint8,u8",
    Physical(INTEGER, 16, unsigned=True): "usmallint,uint16,u16",
    Physical(INTEGER, 32, unsigned=True): "uint,uinteger,uint32,u32,fixed32",
    Physical(INTEGER, 64, unsigned=True): "ubigint,uint64,u64,fixed64",
    Physical(INTEGER, 128, unsigned=True): "uhugeint,uint128,u128",
    Physical(DECIMAL): "decimal,numeric,number,dec,bignumeric,bigdecimal",
    Physical(FLOAT, 32): "float,real,float4,float32,f32,binary_float",
    Physical(FLOAT, 64): "double,double precision,float8,float64,f64,binary_double",
    Physical("boolean"): "boolean,bool",
    Physical("date"): "date,date32",
    Physical("time"): "time,time without time zone",
    Physical("time", zone="with"): "timetz,time with time zone",
    Physical("timestamp"): "timestamp,timestamp without time zone",
    Physical("timestamp", zone="without"): "timestamp_ntz,timestampntz,datetime,datetime2,datetime64,smalldatetime",
    Physical("timestamp", zone="with"): "timestamptz,timestamp_tz,timestamp with time zone,timestamp_ltz,timestampltz,"
    "timestamp with local time zone,datetimeoffset",
    Physical(JSON): "json,jsonb,variant,super",
    Physical("object"): "object,struct,record,row,message,tuple",
    Physical("array"): "array,list",
    Physical("map"): "map",
}
_BY_NAME = {name: kind for kind, spellings in _SPELLINGS.items() for name in spellings.split(",")}
_ARGUMENTS = re.compile(r"\((?:([0-9]{1,9})|max|\*)(?: char| byte)?(?:,(-?[0-9]{1,3}))?\)")
_MAX_SPELLING = 300


@functools.lru_cache(maxsize=4096)
def physical(spelling: str) -> Physical:
    text = re.sub(r" ?([(<,:\[]) ?| (?=[)>\]])", r"\1", " ".join(spelling.lower().split()))
    if len(text) < _MAX_SPELLING:
        if wrapped := re.fullmatch(r"(?:nullable|lowcardinality)\((.+)\)", text):
            return physical(wrapped[1])
        if array := re.fullmatch(r"(?:array|list)[<(](.+)[>)]|(.+)\[[0-9]*\]|(.+) array", text):
            return Physical("array", element=physical(array[1] or array[2] or array[3]))
    arguments = _ARGUMENTS.search(text)
    name = _ARGUMENTS.sub("", text, count=1)
    if (kind := _BY_NAME.get(name.removesuffix(" unsigned"))) is None:
        outer = _BY_NAME.get(re.split("[<(]", text, maxsplit=1)[0], Physical(OTHER)).family
        return Physical(outer if outer in ("object", "map", "array") else OTHER, text=text)
    kind = kind._replace(unsigned=True) if name.endswith(" unsigned") else kind
    return _sized(kind, int(arguments[1]), int(arguments[2] or 0)) if arguments and arguments[1] else kind


def _sized(kind: Physical, size: int, scale: int) -> Physical:
    if kind.family == DECIMAL:
        return kind._replace(size=min(size, 1000), scale=scale)
    if kind.family == FLOAT:
        return kind._replace(size=64 if size > 24 else kind.size)
    if kind.family in ("time", "timestamp") and size == USUAL_FRACTION:
        return kind
    # After an integer, the number is only a width to display it in.
    return kind if kind.family == INTEGER else kind._replace(size=size)
