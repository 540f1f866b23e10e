"""Guesses from its name whether a column holds personal data. It is a first sorting, for a person to correct."""

import functools
import re
import unicodedata


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name is cut into words. These count alone, or as up to three words in a row run together.
_PERSONAL = _words(
    "email mail emailaddress phone telephone tel phonenumber mobile mobilenumber cellphone fax msisdn"
    " firstname lastname middlename fullname givenname familyname maidenname surname forename nickname username"
    " fname lname displayname birthdate birthday birthplace dateofbirth birthyear birth born dob age"
    " ssn socialsecurity nationalid nationalinsurance taxid taxnumber passport driverslicense driverlicense"
    " drivinglicence licenseplate licenceplate iban bankaccount accountnumber creditcard cardnumber ccnumber cvv"
    " address addr street housenumber postcode postalcode zip zipcode latitude longitude lat lon lng geolocation"
    " ip ipaddress ipv4 ipv6 imei deviceid advertisingid cookieid password passwd"
    " gender sex ethnicity race religion nationality citizenship maritalstatus disability diagnosis medicalrecord"
    " salary wage biometric"
    " vorname nachname geburtsdatum geburtstag telefon anschrift adresse strasse plz gehalt"
    " prenom naissance courriel apellido apellidos nacimiento correo telefono direccion"
)
_ANYWHERE = re.compile("email|firstname|lastname|birthdate|dateofbirth|phonenumber|passport|creditcard")
_PEOPLE = _words(
    "customer user person people employee staff patient member contact client student subscriber applicant candidate"
    " guest driver passenger recipient sender holder cardholder owner manager author buyer lead billing shipping"
)
# A fact about such a value, or a key to it, and not the value.
_ABOUT = _words(
    "id key fk sk count total type kind status verified confirmed valid enabled flag sent opened clicked optin optout"
    " in out at template subject campaign provider format length"
)
_ABOUT_FIRST = _words("is has num n count total avg")
_NOT_OF_PEOPLE = _words("server host warehouse store office web contract cache file app max min")


def _cut(name: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", name.replace("ß", "ss")).encode("ascii", "ignore").decode()
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", plain)]


def _is_of_people(words: list[str]) -> bool:
    return any(word in _PEOPLE or word.removesuffix("s") in _PEOPLE for word in words)


@functools.lru_cache(maxsize=2**16)
def looks_personal(column: str, table: str = "") -> bool:
    """A bare `name` counts only in a table that is named after people."""
    words = [word for word in _cut(column) if not word.isdigit()]
    if not words or words[0] in _ABOUT_FIRST or _NOT_OF_PEOPLE.intersection(words):
        return False
    if any("".join(words[-size:]) in _PERSONAL for size in (1, 2, 3)):
        return True
    if words[-1] in _ABOUT:
        return False
    if words[-1] == "name":
        return _is_of_people(words[-2:-1] or _cut(table)[-1:])
    runs = ("".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3))
    return any(run in _PERSONAL or run.removesuffix("s") in _PERSONAL for run in runs) or any(
        map(_ANYWHERE.search, words)
    )
