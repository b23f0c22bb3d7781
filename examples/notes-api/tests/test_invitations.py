from app.invitations import host_of, invite


def test_an_invitation_names_its_host():
    assert host_of(invite("guest")) == ["guest"]


def test_an_unknown_invitation_has_no_host():
    assert host_of("unknown") == []
