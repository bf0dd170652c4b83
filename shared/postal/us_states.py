"""The ways in which US states and territories are written in an address."""

_NAMES = """
AL Alabama/Ala|AK Alaska|AZ Arizona/Ariz|AR Arkansas/Ark|CA California/Calif/Cal|CO Colorado/Colo
CT Connecticut/Conn|DE Delaware/Del|DC District of Columbia|FL Florida/Fla|GA Georgia|HI Hawaii
ID Idaho|IL Illinois/Ill|IN Indiana/Ind|IA Iowa|KS Kansas/Kans|KY Kentucky|LA Louisiana|ME Maine
MD Maryland|MA Massachusetts/Mass|MI Michigan/Mich|MN Minnesota/Minn|MS Mississippi/Miss
MO Missouri|MT Montana/Mont|NE Nebraska/Nebr/Neb|NV Nevada/Nev|NH New Hampshire|NJ New Jersey
NM New Mexico/N Mex|NY New York|NC North Carolina|ND North Dakota/N Dak|OH Ohio|OK Oklahoma/Okla
OR Oregon/Ore|PA Pennsylvania/Penn/Penna|RI Rhode Island|SC South Carolina|SD South Dakota/S Dak
TN Tennessee/Tenn|TX Texas/Tex|UT Utah|VT Vermont|VA Virginia|WA Washington/Wash
WV West Virginia/W Va|WI Wisconsin/Wis/Wisc|WY Wyoming/Wyo|PR Puerto Rico|VI Virgin Islands
GU Guam|AS American Samoa|MP Northern Mariana Islands|MH Marshall Islands|FM Micronesia|PW Palau
AA Armed Forces Americas|AE Armed Forces Europe|AP Armed Forces Pacific
"""

STATE_SPELLINGS = {
    entry[:2]: (entry[:2], *entry[3:].split("/"))
    for entry in _NAMES.strip().replace("\n", "|").split("|")
}
"""For each state: its two letters, its name, and its older abbreviations."""

TERRITORY_PREFIXES = {
    "006": ("PR",),
    "007": ("PR",),
    "008": ("VI",),
    "009": ("PR",),
    "967": ("HI", "AS"),
    "969": ("GU", "MP", "MH", "FM", "PW"),
}
"""The prefixes whose codes the bundled list lacks, wholly or in part."""
